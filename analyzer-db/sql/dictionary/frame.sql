-- One frame.
SELECT function, depth FROM _frames WHERE id = :id;
