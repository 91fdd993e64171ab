INSERT OR FAIL INTO _transfers (id, code, kind, bytes, delay, cycles, region, unit, first)
VALUES (:id, :code, :kind, :bytes, :delay, :cycles, :region, :unit, :first);
