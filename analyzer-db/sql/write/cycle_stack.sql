INSERT INTO _cycle_stack (who, cause, cycles)
VALUES (:who, :cause, :cycles);
