-- The population and bounding box of each stored generation. An empty one has a NULL box.

CREATE OR REPLACE SQL SECURITY DEFINER VIEW Census AS
SELECT gen,
       COUNT(x) AS population,
       MIN(x) AS min_x,
       MIN(y) AS min_y,
       MAX(x) AS max_x,
       MAX(y) AS max_y
FROM cells
GROUP BY gen;
