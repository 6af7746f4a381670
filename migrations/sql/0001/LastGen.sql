-- The live cells of the newest generation. An empty generation is stored as the one row
-- (NULL, NULL, gen), and shows here as no rows.

CREATE OR REPLACE SQL SECURITY DEFINER VIEW LastGen AS
SELECT x, y, gen
FROM cells
WHERE gen = (SELECT MAX(gen) FROM cells)
  AND x IS NOT NULL;
