-- A run's cycle stack, as rows of `sweep_cycle_stack`.
SELECT :point AS point, cause, sum(cycles) AS cycles FROM cycle_stack GROUP BY cause;
