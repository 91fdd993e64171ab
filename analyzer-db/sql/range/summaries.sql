-- The summaries of one level that start in a range: those of everything, or else those by function.
SELECT who, coalesce(function, 0), start, counts
FROM _summaries
WHERE (function IS NULL) = :of_everything AND level = :level AND start >= :start AND start < :end;
