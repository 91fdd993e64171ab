-- The pulses that each interrupt lost.
SELECT intid, pulses, max_pulses FROM lost_pulses ORDER BY pulses DESC, intid;
