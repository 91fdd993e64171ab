INSERT INTO _modules (id, name, path, sha256)
VALUES (:id, :name, :path, :sha256);
