-- The cycle stack and instructions of each core, level and process in the scope.
SELECT cause, cycles, core, el, pid
FROM cycle_stack
WHERE (:core IS NULL OR core = :core) AND (:el IS NULL OR el = :el)
  AND (:pids IS NULL OR pid IN (SELECT value FROM json_each(:pids)))
UNION ALL
SELECT event, count, core, el, pid
FROM samples
WHERE event = 'INST_RETIRED'
  AND (:core IS NULL OR core = :core) AND (:el IS NULL OR el = :el)
  AND (:pids IS NULL OR pid IN (SELECT value FROM json_each(:pids)));
