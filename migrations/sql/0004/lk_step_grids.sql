-- The first half of the time to go.

DELIMITER $$

CREATE PROCEDURE lk_step_grids(in_batch INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Replace each 4 x 4 grid by the 3 x 3 futures of its windows.'
BEGIN
    UPDATE /*+ SET_VAR(group_concat_max_len = 1024) */ lk_grids
    SET grid = (
        SELECT GROUP_CONCAT(node ORDER BY south SEPARATOR '')
        FROM lk_windows
        STRAIGHT_JOIN lk_futures
            ON lk_futures.quad = CONCAT(SUBSTRING(grid, south, 32), SUBSTRING(grid, north, 32))
        WHERE side = 4
    )
    WHERE batch = in_batch
    LIMIT 9223372036854775807;  -- for sql_safe_updates
END $$

DELIMITER ;
