-- A run's events, as rows of `sweep_totals`.
SELECT :point AS point, event, sum(count) AS count FROM totals GROUP BY event;
