-- One shape.
SELECT function, pc, steps FROM _shapes WHERE id = :id;
