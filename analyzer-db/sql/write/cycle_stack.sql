INSERT OR FAIL INTO _cycle_stack (who, cause, cycles)
VALUES (:who, :cause, :cycles);
