INSERT INTO _pending_interrupts (core, intid, raised_cycle, cycles, lost_pulses)
VALUES (:core, :intid, :raised_cycle, :cycles, :lost_pulses);
