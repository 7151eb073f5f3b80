"""Job 4 of 4, for `ray job submit`: tags with history, and publishes. Takes the first job's arguments."""

# Its stages, from darlib/pipeline/plan.py. What an exchange's rows are grouped by stands in brackets.
#
# second_pass, a task for each part
#     Tags the threads with their history, and writes the files of the changed parts.
#     It reads threads, changed_parts, first_scores, chosen, chosen_states, and writes only files and counts.

import sys

from darlib.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tag", "--engine=cluster", "--phase=second_pass", *sys.argv[1:]]))
