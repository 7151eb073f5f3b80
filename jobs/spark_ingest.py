"""Job 1 of 4, for spark-submit: reads the dumps, assembles threads and pools GloVe. Takes `dar tag`'s arguments."""

# Its stages, from darlib/pipeline/plan.py. What an exchange's rows are grouped by stands in brackets.
#
# read, a task for each split
#     Parses a split of the input. Of a large compressed file it parses the start, and only unpacks the rest.
#     It reads nothing, and writes unpacked (split), raw (split), names (every shard), mail (every shard).
# parse, a task for each split
#     Parses a piece of a file that `read` unpacked.
#     It reads unpacked (split), and writes raw (split), names (every shard), mail (every shard).
# thread_mail, a task for each run
#     Finds each message's thread.
#     It reads mail (every shard), and writes mail_threads (split).
# take_keys, a task for each split
#     Sends each row's key and a hash of its content to the post's bucket.
#     It reads raw (split), names (every shard), mail_threads (split), and writes keys (post_key), lookups (parent_key),
#     deleted_threads (every shard).
# resolve, a task for each bucket
#     Answers one round's lookups of this bucket's posts.
#     It reads keys (post_key), lookups (parent_key), ancestors (post_key), and writes lookups (parent_key), ancestors
#     (post_key).
# compare, a task for each bucket
#     Finds the posts that are new, changed or gone, and tells their threads.
#     It reads keys (post_key), ancestors (post_key), deleted_threads (every shard), and writes arrivals (thread_key),
#     edits (thread_key), refused (row), index_added, index_removed.
# find_author, a task for each part
#     Finds the spellings of the author's id, their posts that have only a name, and other ids that may be meant.
#     It reads nothing, and writes only files and counts.
# remove_author, a task for each bucket
#     Takes the posts with these author ids or post ids out of the index, and tells their threads.
#     It reads nothing, and writes edits (thread_key), index_removed.
# correct, a task for each bucket
#     Puts corrected labels in the index, so that they follow their posts, and tells their threads.
#     It reads nothing, and writes edits (thread_key), index_added, index_removed.
# find_erased_ids, a task for each part
#     Finds the threads in which a post names an erased one by its Message-ID, which may hold the address.
#     It reads nothing, and writes edits (thread_key), renamed (thread_key).
# locate, a task for each bucket
#     Finds and samples the new threads, and spares the absent posts of threads that came incomplete.
#     It reads arrivals (thread_key), edits (thread_key), renamed (thread_key), and writes new_threads, checked_edits,
#     absences (post_key).
# assign, a task for each bucket
#     Tells each split where its changed rows go, and each part its edits. Writes the bucket's thread index.
#     It reads arrivals (thread_key), checked_edits, renamed (thread_key), new_threads, and writes routes (row),
#     part_edits (part).
# update_index, a task for each bucket
#     Writes the bucket's post index. With `disguises`, threads named after an erased message take its pseudonym.
#     It reads index_added, index_removed, absences (post_key), and writes only files and counts.
# route, a task for each split
#     Sends the new and changed rows to their parts. Only they cost the time of turning markup into text.
#     It reads raw (split), names (every shard), mail_threads (split), routes (row), refused (row), and writes posts
#     (part).
# merge, a task for each part
#     Stores the changes, and passes on each changed thread whole.
#     It reads posts (part), part_edits (part), and writes threads, changed_parts, outdated_history (author_key).
# pool, a task for each part
#     Max-pools each post's GloVe vectors, and sends each thread's vector to its participants.
#     It reads threads, and writes vectors, queries (author_key).

import sys

from darlib.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["tag", "--engine=cluster", "--phase=ingest", *sys.argv[1:]]))
