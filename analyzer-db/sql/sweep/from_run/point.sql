-- A run, as a row of `sweep_points`.
SELECT
  :point AS point, :program AS program, status, exit_code, cycles, instructions, 1.0 * cycles / clock_hz AS seconds,
  :message AS message, :comparable AS comparable
FROM run;
