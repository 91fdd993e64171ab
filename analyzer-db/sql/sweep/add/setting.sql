-- Stores one of a point's settings.
INSERT INTO sweep_settings (point, key, value) VALUES (:point, :key, :value);
