-- The columns of delays_of_run.sql, for the interrupts that were taken in a range.
SELECT intid, reason, sum(cycles), max(cycles), behind, module, function, pc
FROM interrupt_delays
WHERE (:core IS NULL OR core = :core) AND taken_cycle >= :start AND taken_cycle < :end
  AND (:tids IS NULL OR tid IN (SELECT value FROM json_each(:tids)))
GROUP BY intid, reason
ORDER BY intid, 3 DESC, reason;
