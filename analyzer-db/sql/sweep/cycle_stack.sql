-- Each point's cycle stack.
SELECT point, cause, cycles FROM sweep_cycle_stack ORDER BY rowid;
