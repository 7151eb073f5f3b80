-- Hours to the first answer by someone other than the asker, by month, beside the share that got one.
-- Needs: status
WITH questions AS (
    SELECT started_at, (epoch(first_answer_at) - epoch(started_at)) / 3600 AS hours
    FROM threads
    WHERE status <> 'discussion' AND is_complete AND started_at IS NOT NULL AND recent(started_at)
)
SELECT date_trunc('month', started_at::DATE)::DATE AS month,
       count(*) AS questions,
       count(hours) AS answered,
       round(count(hours) / count(*), 3) AS share_answered,
       round(median(hours), 2) AS median_hours,
       round(quantile_cont(hours, 0.9), 2) AS p90_hours
FROM questions
GROUP BY month
ORDER BY month DESC
