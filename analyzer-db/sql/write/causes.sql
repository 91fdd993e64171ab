INSERT OR FAIL INTO _causes (id, name, description, awake)
VALUES (:id, :name, :description, :awake);
