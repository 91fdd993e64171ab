-- It is quicker to build when its table is full.
CREATE INDEX _nodes_by_parent ON _nodes (parent);

-- Unless SQLite knows that `run` has one row, a join with it cannot use `max_span` to narrow a window.
ANALYZE _run;
