INSERT OR FAIL INTO _bus_measures (id, name)
VALUES (:id, :name);
