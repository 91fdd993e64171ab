-- The times of sleep that overlap a range.
SELECT who, cause, start_cycle, end_cycle FROM _idle WHERE end_cycle > :start AND start_cycle < :end;
