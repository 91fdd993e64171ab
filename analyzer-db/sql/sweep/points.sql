-- Each point.
SELECT point, program, status, exit_code, cycles, instructions, seconds, message, comparable
FROM sweep_points
ORDER BY point;
