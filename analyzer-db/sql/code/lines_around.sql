-- One source line, and some on each side of it.
SELECT line, text FROM sources WHERE file = :file AND line BETWEEN :line - :context AND :line + :context;
