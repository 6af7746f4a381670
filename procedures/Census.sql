-- The population and bounding box of each stored generation. An empty one has a NULL box.
-- A row with no x is no cell, whatever its y.

CREATE OR REPLACE SQL SECURITY DEFINER VIEW Census AS
SELECT gen,
       COUNT(x) AS population,
       MIN(x) AS min_x,
       MIN(IF(x IS NULL, NULL, y)) AS min_y,
       MAX(x) AS max_x,
       MAX(IF(x IS NULL, NULL, y)) AS max_y
FROM cells
GROUP BY gen;
