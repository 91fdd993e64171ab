-- The calls outside spans that overlap a range and have certain lengths, sought a level at a time to use the key.
SELECT who, start, cycles, cycles - inactive, depth, function
FROM _numbers CROSS JOIN _long_calls ON level = n
WHERE n < :levels AND 1 << n > :shortest AND start BETWEEN :start - (1 << n) AND :end - 1
  AND start + cycles > :start AND cycles >= :shortest AND cycles < :too_long;
