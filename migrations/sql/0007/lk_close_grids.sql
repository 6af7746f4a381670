-- A grid of 2 x 2 is the content of a node.

DELIMITER $$

CREATE PROCEDURE lk_close_grids(in_quads BLOB, in_grids BLOB, in_populations BLOB)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Remember each finished grid as the future of its quad.'
BEGIN
    DECLARE v_count INT DEFAULT LENGTH(in_quads) DIV 64;
    DECLARE v_empty BINARY(64) DEFAULT '';

    INSERT INTO lk_futures (quad, node, population)
    SELECT SUBSTRING(in_quads, 1 + 64 * n, 64),
           IF(grid = v_empty, '', UNHEX(LEFT(SHA2(grid, 256), 32))),
           CAST(SUBSTRING(in_populations, 180 * n + 1, 45) AS DECIMAL(45))
           + CAST(SUBSTRING(in_populations, 180 * n + 46, 45) AS DECIMAL(45))
           + CAST(SUBSTRING(in_populations, 180 * n + 91, 45) AS DECIMAL(45))
           + CAST(SUBSTRING(in_populations, 180 * n + 136, 45) AS DECIMAL(45))
    FROM (SELECT n, SUBSTRING(in_grids, 1 + 64 * n, 64) AS grid FROM lk_numbers) AS grids
    WHERE n < v_count;

    INSERT IGNORE INTO lk_nodes (id, content)
    SELECT UNHEX(LEFT(SHA2(grid, 256), 32)), grid
    FROM (SELECT n, SUBSTRING(in_grids, 1 + 64 * n, 64) AS grid FROM lk_numbers) AS grids
    WHERE n < v_count AND grid <> v_empty;
END $$

DELIMITER ;
