-- Who gave the most confirmed answers to other people's questions.
-- Needs: status
WITH offered AS (
    SELECT forum, author, arg_max(author_name, coalesce(created_at, '-infinity')) AS author_name,
           count(*) FILTER (list_contains(acts, 'potential_answer') AND recent(created_at)) AS answers
    FROM posts
    WHERE NOT is_asker AND NOT is_bot
    GROUP BY ALL
), confirmed AS (
    SELECT forum, answered_by AS author, count(*) AS confirmed_answers
    FROM threads
    WHERE answered_by IS NOT NULL AND answered_by IS DISTINCT FROM asker AND recent(confirmed_at)
    GROUP BY ALL
)
SELECT forum, author, author_name, confirmed_answers, answers
FROM confirmed JOIN offered USING (forum, author)
ORDER BY confirmed_answers DESC, answers, forum, author
