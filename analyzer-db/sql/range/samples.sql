-- The samples that overlap a range.
SELECT who, start_cycle, end_cycle, counts FROM _samples WHERE end_cycle > :start AND start_cycle < :end;
