-- The synchronous exceptions that went to the guest's own handlers, by kind and instruction, the most frequent first.
SELECT kind, sum(taken), total(total_handler_cycles) / sum(returned), max(max_handler_cycles), module, function, pc
FROM exceptions
WHERE (:core IS NULL OR core = :core) AND target_el IS NOT NULL
  AND (:tids IS NULL OR tid IN (SELECT value FROM json_each(:tids)))
GROUP BY kind, module, pc
ORDER BY 2 DESC, min(first_cycle);
