-- MAX picks the one node in each corner, or else the empty one.

DELIMITER $$

CREATE PROCEDURE lk_merge(INOUT io_stage INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Take the world one level up, by joining its nodes in fours.'
BEGIN
    DECLARE v_empty BINARY(16) DEFAULT '';

    INSERT INTO lk_quads (stage, x, y, quad)
    SELECT io_stage, (x - ABS(x MOD 2)) DIV 2 AS parent_x, (y - ABS(y MOD 2)) DIV 2 AS parent_y,
           CONCAT(MAX(IF(x MOD 2 = 0 AND y MOD 2 = 0, node, v_empty)),
                  MAX(IF(x MOD 2 <> 0 AND y MOD 2 = 0, node, v_empty)),
                  MAX(IF(x MOD 2 = 0 AND y MOD 2 <> 0, node, v_empty)),
                  MAX(IF(x MOD 2 <> 0 AND y MOD 2 <> 0, node, v_empty)))
    FROM lk_world
    WHERE stage = io_stage
    GROUP BY parent_x, parent_y;

    INSERT IGNORE INTO lk_nodes (id, content)
    SELECT UNHEX(LEFT(SHA2(quad, 256), 32)), quad FROM lk_quads WHERE stage = io_stage;

    INSERT INTO lk_world (stage, x, y, node)
    SELECT stage + 1, x, y, UNHEX(LEFT(SHA2(quad, 256), 32)) FROM lk_quads WHERE stage = io_stage;

    SET io_stage = io_stage + 1;
END $$

DELIMITER ;
