-- When an interrupt first had this latency in a range, and the function that it interrupted.
SELECT raised_cycle, function
FROM interrupts
WHERE (:core IS NULL OR core = :core) AND taken_cycle >= :start AND taken_cycle < :end
  AND (:tids IS NULL OR tid IN (SELECT value FROM json_each(:tids)))
  AND intid = :intid AND taken_cycle - raised_cycle = :latency
LIMIT 1;
