-- The first :count numbers, from 0.
WITH RECURSIVE up (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up LIMIT :count)
INSERT INTO _numbers (n) SELECT n FROM up;
