-- Every node lies in four overlapping quads. The centres of those tile the plane again, half a
-- node further north-east, and reach as far as any cell can have spread.

DELIMITER $$

CREATE PROCEDURE lk_jump(
    in_level INT, in_leaf_steps INT, INOUT io_stage INT, INOUT io_blocks_left DECIMAL(65)
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Move the whole world in_leaf_steps * 2^in_level generations on.'
BEGIN
    DECLARE v_empty BINARY(16) DEFAULT '';

    INSERT INTO lk_quads (stage, x, y, quad)
    SELECT io_stage, x - corner.n MOD 2 AS quad_x, y - corner.n DIV 2 AS quad_y,
           CONCAT(MAX(IF(corner.n = 0, node, v_empty)), MAX(IF(corner.n = 1, node, v_empty)),
                  MAX(IF(corner.n = 2, node, v_empty)), MAX(IF(corner.n = 3, node, v_empty)))
    FROM lk_world
    JOIN lk_numbers AS corner ON corner.n < 4
    WHERE stage = io_stage
    GROUP BY quad_x, quad_y;

    CALL lk_solve(io_stage, in_level, in_leaf_steps, io_blocks_left);

    INSERT INTO lk_world (stage, x, y, node, population)
    SELECT stage + 1, x, y, lk_futures.node, lk_futures.population
    FROM lk_quads
    STRAIGHT_JOIN lk_futures ON lk_futures.quad = lk_quads.quad
    WHERE stage = io_stage AND lk_futures.population > 0;

    SET io_stage = io_stage + 1;
END $$

DELIMITER ;
