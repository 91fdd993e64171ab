-- Notes that every core was recorded in some cycles.
INSERT INTO _periods SELECT core, :start, :end, :end - :start FROM _cores;
