INSERT INTO _files (id, path)
VALUES (:id, :path);
