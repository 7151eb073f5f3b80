"""Job 2 of 4, for `ray job submit`: post states, provisional acts and next acts. Takes the first job's arguments."""

# Its stages, from darlib/pipeline/plan.py. What an exchange's rows are grouped by stands in brackets.
#
# first_pass, a task for each part
#     Computes each post's state, provisional acts and next act, and sends the post to its author's history.
#     It reads threads, vectors, and writes first_scores, entries (author_key).

import sys

from darlib.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tag", "--engine=cluster", "--phase=first_pass", *sys.argv[1:]]))
