-- When each core was recorded, in order.
SELECT core, start_cycle, end_cycle, cycles FROM _periods ORDER BY rowid;
