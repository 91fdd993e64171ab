-- What was pending when the run ended: the columns of delays_of_run.sql for its longest part, and then its own.
SELECT p.intid, d.reason, p.cycles, max(d.cycles), d.behind, d.module, d.function, d.pc, p.core, p.lost_pulses
FROM pending_interrupts AS p
JOIN interrupt_delays AS d ON d.core = p.core AND d.intid = p.intid AND d.taken_cycle IS NULL
WHERE :core IS NULL OR p.core = :core
GROUP BY p.core, p.intid
ORDER BY p.cycles DESC, p.core, p.intid;
