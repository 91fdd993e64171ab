-- Stores a point's cycles of one cause.
INSERT INTO sweep_cycle_stack (point, cause, cycles) VALUES (:point, :cause, :cycles);
