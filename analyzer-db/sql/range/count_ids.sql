-- The id that this file gives to each thing that it counts.
SELECT id, name FROM _causes UNION ALL SELECT id, name FROM _events UNION ALL SELECT id, name FROM _bus_measures;
