-- Stores one of a point's metrics.
INSERT INTO sweep_metrics (point, name, value, unit, description) VALUES (:point, :name, :value, :unit, :description);
