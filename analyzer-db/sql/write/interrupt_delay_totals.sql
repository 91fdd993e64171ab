INSERT INTO _interrupt_delay_totals (core, intid, reason, behind, code, delayed, cycles, max_cycles)
VALUES (:core, :intid, :reason, :behind, :code, :delayed, :cycles, :max_cycles);
