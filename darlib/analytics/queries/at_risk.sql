-- Open threads that are most likely to get no reply, or negative feedback, next.
-- Needs: status
SELECT forum, thread_id, status, p_next_no_reply + p_next_negative_feedback AS risk,
       p_next_no_reply AS no_reply, p_next_negative_feedback AS negative, last_post_at, title, url
FROM threads
WHERE status NOT IN ('confirmed', 'discussion') AND is_complete AND recent(last_post_at)
ORDER BY risk DESC, forum, thread_id
