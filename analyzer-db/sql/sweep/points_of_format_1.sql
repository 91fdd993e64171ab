-- The columns of points.sql, from a file that has no `comparable`.
SELECT
  point, program, status, exit_code, cycles, instructions, seconds, message,
  status IN ('exited', 'halted') AND coalesce(exit_code, 0) = 0 AND cycles > 0 AS comparable
FROM sweep_points
ORDER BY point;
