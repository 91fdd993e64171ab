-- The interrupts that the scope's cores took in a range, each until its return or the range's end.
SELECT core, taken_cycle, min(coalesce(return_cycle, taken_cycle), :end), 'interrupt ' || intid
FROM interrupts
WHERE taken_cycle >= :start AND taken_cycle < :end AND (:core IS NULL OR core = :core);
