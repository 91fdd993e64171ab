INSERT OR FAIL INTO _bus_kinds (id, name, is_write)
VALUES (:id, :name, :is_write);
