-- The events of one set.
SELECT event, count FROM _event_sets WHERE id = :id;
