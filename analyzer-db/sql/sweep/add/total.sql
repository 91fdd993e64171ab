-- Stores a point's count of one event.
INSERT INTO sweep_totals (point, event, count) VALUES (:point, :event, :count);
