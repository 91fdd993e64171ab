-- Stores a point that could not run.
INSERT INTO sweep_points (point, program, status, message, comparable) VALUES (:point, :program, 'error', :message, 0);
