INSERT INTO _lost_pulses (intid, pulses, max_pulses)
VALUES (:intid, :pulses, :max_pulses);
