INSERT INTO _interrupt_delay_totals (core, intid, reason, behind, code, delayed, cycles, max_cycles, tid)
VALUES (:core, :intid, :reason, :behind, :code, :delayed, :cycles, :max_cycles, :tid);
