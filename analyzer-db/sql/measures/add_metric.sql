-- Stores one metric of the whole run.
INSERT INTO metrics (name, value, unit, description) VALUES (:name, :value, :unit, :description);
