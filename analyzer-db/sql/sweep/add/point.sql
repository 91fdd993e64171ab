-- Stores a point.
INSERT INTO sweep_points (point, program, status, exit_code, cycles, instructions, seconds, message, comparable)
VALUES (:point, :program, :status, :exit_code, :cycles, :instructions, :seconds, :message, :comparable);
