-- Most are known, in a colony that repeats itself. That is where HashLife gains.

DELIMITER $$

CREATE PROCEDURE lk_want_windows(
    in_batch INT, in_side INT, INOUT io_newest_batch INT, OUT out_wanted BIGINT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Make a new batch of the 2 x 2 windows whose futures are not known.'
BEGIN
    SET io_newest_batch = io_newest_batch + 1;

    INSERT IGNORE INTO lk_wanted (batch, quad)
    SELECT io_newest_batch, CONCAT(SUBSTRING(grid, south, 32), SUBSTRING(grid, north, 32))
    FROM lk_grids
    STRAIGHT_JOIN lk_windows ON side = in_side
    LEFT JOIN lk_futures
        ON lk_futures.quad = CONCAT(SUBSTRING(grid, south, 32), SUBSTRING(grid, north, 32))
    WHERE batch = in_batch AND lk_futures.node IS NULL;

    SET out_wanted = ROW_COUNT();
END $$

DELIMITER ;
