-- The second half of the time to go. The 2 x 2 futures of a 3 x 3 grid are the content of a node.

DELIMITER $$

CREATE PROCEDURE lk_close_grids(in_batch INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Finish each grid, and remember the result as the future of its quad.'
BEGIN
    INSERT INTO lk_answers (batch, quad, content, population)
    SELECT /*+ SET_VAR(group_concat_max_len = 1024) */
           in_batch, lk_grids.quad, GROUP_CONCAT(node ORDER BY south SEPARATOR ''), SUM(population)
    FROM lk_grids
    STRAIGHT_JOIN lk_windows ON side = 3
    STRAIGHT_JOIN lk_futures
        ON lk_futures.quad = CONCAT(SUBSTRING(grid, south, 32), SUBSTRING(grid, north, 32))
    WHERE batch = in_batch
    GROUP BY lk_grids.quad;

    INSERT INTO lk_futures (quad, node, population)
    SELECT quad, IF(population = 0, '', UNHEX(LEFT(SHA2(content, 256), 32))), population
    FROM lk_answers
    WHERE batch = in_batch;

    INSERT IGNORE INTO lk_nodes (id, content)
    SELECT UNHEX(LEFT(SHA2(content, 256), 32)), content
    FROM lk_answers
    WHERE batch = in_batch AND population > 0;
END $$

DELIMITER ;
