INSERT OR FAIL INTO _interrupts (core, intid, raised_cycle, taken_cycle, return_cycle, code, tid)
VALUES (:core, :intid, :raised_cycle, :taken_cycle, :return_cycle, :code, :tid);
