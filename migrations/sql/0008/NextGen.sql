-- Store the generation after the last one. This is the published text: never edit it.
-- The view LastGen knows it by its collation, and explains why that matters.

SET @lk_collation = @@collation_connection, collation_connection = 'keybcs2_bin';

DELIMITER $$

CREATE PROCEDURE NextGen()  
BEGIN
DECLARE current_gen BIGINT DEFAULT 0;
SELECT max(gen) from cells into current_gen;
INSERT INTO cells (x,y,gen)
	SELECT 
		C1.x,C1.y,current_gen+1	as gn
	FROM 
		LastGen C1
	JOIN dxdy
	JOIN LastGen C2 ON C2.x = C1.x+dxdy.x and C2.y = C1.y+dxdy.y 
	GROUP BY 
		x,y,gn
	HAVING COUNT(*)=3 OR COUNT(*)=2
UNION
	SELECT 
		C1.x+dxdy.x as nearx,  
		C1.y+dxdy.y as neary,
		current_gen+1 as gn
	FROM 
		LastGen C1
	JOIN dxdy
	LEFT JOIN LastGen C2 ON C2.x = C1.x+dxdy.x and C2.y = C1.y+dxdy.y AND (C2.x IS NULL OR C2.y IS NULL)
	GROUP BY 
		nearx,neary,gn
	HAVING COUNT(*) = 3;
END $$

DELIMITER ;

SET collation_connection = @lk_collation;
