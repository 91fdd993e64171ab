INSERT OR FAIL INTO _objects (id, name)
VALUES (:id, :name);
