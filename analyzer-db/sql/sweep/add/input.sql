-- Stores a host file that the points read.
INSERT INTO _sweep_inputs (path, contents) VALUES (:path, :contents);
