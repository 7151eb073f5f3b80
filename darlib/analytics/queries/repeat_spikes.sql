-- Weeks with a spike of repeat questions, and the thread that had most of them.
-- Needs: repeat_question
WITH repeats AS (
    SELECT forum, date_trunc('week', created_at::DATE)::DATE AS week, thread_id, count(*) AS n, max(created_at) AS latest
    FROM posts
    WHERE list_contains(acts, 'repeat_question') AND NOT is_asker AND NOT is_bot AND created_at IS NOT NULL
    GROUP BY ALL
), weeks AS (
    SELECT forum, week, sum(n)::BIGINT AS repeat_questions, max(latest) AS latest,
           first(thread_id ORDER BY n DESC, thread_id) AS thread_id
    FROM repeats
    GROUP BY ALL
), compared AS (
    -- The usual number is the mean of the 8 weeks before, or of as many as the forum has had.
    SELECT *, least((week - opened) // 7, 8) AS earlier_weeks,
           coalesce(sum(repeat_questions) OVER earlier, 0) / earlier_weeks AS usual
    FROM weeks JOIN (SELECT forum, min(started_at)::DATE AS opened FROM threads GROUP BY forum) USING (forum)
    WINDOW earlier AS (
        PARTITION BY forum ORDER BY week RANGE BETWEEN INTERVAL 56 DAYS PRECEDING AND INTERVAL 7 DAYS PRECEDING
    )
)
SELECT forum, week, repeat_questions, round(usual, 1) AS usual, thread_id, title, url
FROM compared JOIN threads USING (forum, thread_id)
-- A spike is twice the usual number, and three standard deviations of a Poisson count above it.
WHERE repeat_questions >= greatest(2 * usual, usual + 3 * sqrt(greatest(usual, 1)))
  AND earlier_weeks >= 2 AND recent(latest)
ORDER BY week DESC, forum
