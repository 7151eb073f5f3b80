-- The asker said that an answer failed, and nobody else has posted since.
-- Needs: status
WITH rejected AS (
    FROM threads WHERE status = 'answer_rejected' AND is_complete AND recent(last_post_at)
), turns AS (
    SELECT forum, thread_id,
           arg_max({'position': position, 'time': created_at}, (list_contains(acts, 'negative_feedback'), position))
               FILTER (is_asker) AS failure,
           max(position) FILTER (NOT is_asker AND NOT is_bot) AS last_reply
    FROM posts SEMI JOIN rejected USING (forum, thread_id)
    GROUP BY ALL
)
SELECT forum, thread_id, failure.time AS failed_at, n_posts, title, url
FROM rejected JOIN turns USING (forum, thread_id)
WHERE failure.position > coalesce(last_reply, 0)
ORDER BY failed_at DESC, forum, thread_id
