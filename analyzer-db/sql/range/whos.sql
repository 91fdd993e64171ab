-- Each core, level and process, by id.
SELECT core, el, pid FROM _who ORDER BY id;
