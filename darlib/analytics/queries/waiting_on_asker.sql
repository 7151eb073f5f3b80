-- Someone asked for details, and the asker has not come back.
-- Needs: status
SELECT forum, thread_id, asker, last_post_at, title, url
FROM threads
WHERE status = 'waiting_on_asker' AND is_complete AND recent(last_post_at)
ORDER BY last_post_at DESC, forum, thread_id
