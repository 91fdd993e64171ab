-- The host files that a shard's points read.
SELECT path, contents FROM _sweep_inputs;
