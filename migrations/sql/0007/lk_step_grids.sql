-- The new grids are whole only if out_unknown is NULL. Else it lists the windows to solve first.
-- Grids of 2 x 2 come with the population of each node, in 45 digits.

DELIMITER $$

CREATE PROCEDURE lk_step_grids(
    in_grids BLOB, in_side INT, OUT out_grids BLOB, OUT out_populations BLOB, OUT out_unknown BLOB
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Replace each grid by the futures of its 2 x 2 windows.'
BEGIN
    DECLARE v_per_row INT DEFAULT in_side - 1;
    DECLARE v_per_grid INT DEFAULT v_per_row * v_per_row;
    DECLARE v_count INT DEFAULT v_per_grid * LENGTH(in_grids) DIV (16 * in_side * in_side);

    SELECT /*+ SET_VAR(group_concat_max_len = 65535) */
           GROUP_CONCAT(node ORDER BY n SEPARATOR ''),
           GROUP_CONCAT(IF(in_side = 3, LPAD(population, 45, '0'), NULL) ORDER BY n SEPARATOR ''),
           GROUP_CONCAT(DISTINCT IF(node IS NULL, windows.quad, NULL) SEPARATOR '')
    INTO out_grids, out_populations, out_unknown
    FROM (
        SELECT n, CAST(CONCAT(
            SUBSTRING(in_grids, south, 32), SUBSTRING(in_grids, south + 16 * in_side, 32)
        ) AS BINARY(64)) AS quad
        FROM (
            -- No window begins in the last column or the last row of a grid.
            SELECT n, 1 + 16 * (n + n DIV v_per_row + in_side * (n DIV v_per_grid)) AS south
            FROM lk_numbers
            WHERE n < v_count
        ) AS places
    ) AS windows
    LEFT JOIN lk_futures ON lk_futures.quad = windows.quad;
END $$

DELIMITER ;
