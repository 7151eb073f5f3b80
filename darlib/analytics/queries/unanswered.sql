-- Questions that have no answer, newest first.
-- Needs: status
SELECT forum, thread_id, started_at, n_posts, title, url
FROM threads
WHERE status = 'unanswered' AND is_complete AND recent(last_post_at)
ORDER BY started_at DESC, forum, thread_id
