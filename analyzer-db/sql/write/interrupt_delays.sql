INSERT OR FAIL INTO _interrupt_delays (core, intid, raised_cycle, taken_cycle, reason, behind, code, cycles, tid)
VALUES (:core, :intid, :raised_cycle, :taken_cycle, :reason, :behind, :code, :cycles, :tid);
