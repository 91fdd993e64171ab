-- The one row of `sweep`.
SELECT file, definition, version, points, shard, shards FROM sweep;
