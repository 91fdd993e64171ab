-- These are quicker to build when their tables are full.
CREATE INDEX _code_by_pc ON _code (pc);
CREATE INDEX _code_by_function ON _code (function);
CREATE INDEX _nodes_by_parent ON _nodes (parent);

-- Unless SQLite knows that `run` has one row, a join with it cannot use `max_span` to narrow a window.
ANALYZE _run;
