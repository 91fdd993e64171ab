INSERT OR FAIL INTO _periods (core, start_cycle, end_cycle, cycles)
VALUES (:core, :start_cycle, :end_cycle, :cycles);
