-- One piece.
SELECT shape, cycles FROM _pieces WHERE id = :id;
