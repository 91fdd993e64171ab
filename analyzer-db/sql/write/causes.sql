INSERT INTO _causes (id, name, description, awake)
VALUES (:id, :name, :description, :awake);
