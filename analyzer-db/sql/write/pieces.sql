INSERT OR FAIL INTO _pieces (id, shape, cycles)
VALUES (:id, :shape, :cycles);
