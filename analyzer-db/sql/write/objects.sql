INSERT INTO _objects (id, name)
VALUES (:id, :name);
