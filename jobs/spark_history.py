"""Job 3 of 4, for spark-submit: updates the history store and selects the top-K. Takes the first job's arguments."""

# Its stages, from darlib/pipeline/plan.py. What an exchange's rows are grouped by stands in brackets.
#
# top_k_by_author, a task for each bucket
#     Updates the history store, and finds each author's K posts of each act that are most like each thread.
#     It reads outdated_history (author_key), entries (author_key), queries (author_key), and writes matches (part),
#     matched_states (part).
# top_k_by_thread, a task for each part
#     Takes each thread's top-K from its participants' matches, with the states of those posts.
#     It reads matches (part), matched_states (part), and writes chosen, chosen_states.

import sys

from darlib.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tag", "--engine=cluster", "--phase=history", *sys.argv[1:]]))
