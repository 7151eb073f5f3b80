-- Unconfirmed threads, by how many posts say "same here".
-- Needs: status, repeat_question
SELECT forum, thread_id, n_repeat_questions AS same_here, status, last_post_at, title, url
FROM threads
WHERE n_repeat_questions > 0 AND status <> 'confirmed' AND recent(last_post_at)
ORDER BY same_here DESC, last_post_at DESC, forum, thread_id
