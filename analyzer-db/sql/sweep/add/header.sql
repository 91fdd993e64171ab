-- Stores the one row of `sweep`.
INSERT INTO sweep (file, definition, version, points, shard, shards)
VALUES (:file, :definition, :version, :points, :shard, :shards);
