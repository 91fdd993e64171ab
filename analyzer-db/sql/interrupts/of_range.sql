-- The columns of of_run.sql, for the interrupts that were taken in a range.
WITH taken AS (
  SELECT intid, taken_cycle - raised_cycle AS latency, return_cycle - taken_cycle AS handler
  FROM interrupts
  WHERE (:core IS NULL OR core = :core) AND taken_cycle >= :start AND taken_cycle < :end
    AND (:tids IS NULL OR tid IN (SELECT value FROM json_each(:tids)))
)
SELECT intid, count(*), avg(handler), max(handler), min(latency), avg(latency), max(latency)
FROM taken
GROUP BY intid
ORDER BY 2 DESC, intid;
