-- The character, function and length of the pieces that some consecutive characters name.
SELECT p.id - :base, s.function, p.cycles
FROM _pieces AS p CROSS JOIN _shapes AS s ON s.id = p.shape
WHERE p.id >= :base + :first AND p.id < :base + :end;
