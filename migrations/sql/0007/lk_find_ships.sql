-- A ship, here, is any island of up to 8 x 8 cells that four steps only move, if at all. Its
-- place is counted from the leaf (out_west, out_south), so far off that all places stay positive.

DELIMITER $$

CREATE PROCEDURE lk_find_ships(
    in_stage INT, in_steps BIGINT, OUT out_west BIGINT, OUT out_south BIGINT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Fill lk_ships, or give NULL if the colony is not mostly ships.'
main: BEGIN
    DECLARE v_west, v_south, v_span, v_population, v_leaves, v_moving, v_aboard BIGINT;

    SELECT MIN(x) - 1099511627776, MIN(y) - 1099511627776,
           GREATEST(MAX(x) - MIN(x), MAX(y) - MIN(y)),
           SUM(BIT_COUNT(bits)), COUNT(DISTINCT x, y)
    INTO v_west, v_south, v_span, v_population, v_leaves
    FROM lk_words
    WHERE stage = in_stage;
    -- Finding meetings compares all pairs, which a short run would not repay.
    IF v_leaves < 16 OR v_population > LEAST(16 * v_leaves, 5 * in_steps, 30000)
        OR v_span > 1 << 40
    THEN
        LEAVE main;
    END IF;

    CALL lk_create_fleet();
    INSERT INTO lk_dots (near_x, near_y, x, y)
    WITH RECURSIVE peeled AS (
        SELECT 64 * (x - v_west) + 64 AS east, 64 * (y - v_south) + line AS cell_y, bits
        FROM lk_words
        WHERE stage = in_stage
        UNION ALL
        SELECT east, cell_y, bits & (bits - 1) FROM peeled WHERE bits & (bits - 1)
    )
    SELECT cell_x DIV 32, cell_y DIV 32, cell_x, cell_y
    FROM (SELECT east - BIT_COUNT(bits ^ (bits - 1)) AS cell_x, cell_y FROM peeled) AS dots;
    INSERT INTO lk_other_dots SELECT * FROM lk_dots;

    -- An island's cells all see the same few cells within 16, and nothing else.
    INSERT INTO lk_islands (west, south, shape)
    SELECT west, south, BIT_OR(128 >> (x - west) << 8 * (y - south))
    FROM (
        SELECT dot.x, dot.y, MIN(other.x) AS west, MIN(other.y) AS south, COUNT(*) AS seen
        FROM lk_dots AS dot
        STRAIGHT_JOIN (SELECT -16 AS n UNION ALL SELECT 16) AS dx
        STRAIGHT_JOIN (SELECT -16 AS n UNION ALL SELECT 16) AS dy
        STRAIGHT_JOIN lk_other_dots AS other
            ON other.near_x = (dot.x + dx.n) DIV 32 AND other.near_y = (dot.y + dy.n) DIV 32
        WHERE ABS(other.x - dot.x) <= 16 AND ABS(other.y - dot.y) <= 16
        GROUP BY dot.x, dot.y
        HAVING MAX(other.x) - west < 8 AND MAX(other.y) - south < 8
    ) AS views
    GROUP BY west, south
    HAVING COUNT(*) = MAX(seen);

    CALL lk_find_courses();
    INSERT INTO lk_ships (west, south, shape, dx, dy)
    SELECT west, south, shape, dx, dy
    FROM lk_shapes
    JOIN lk_moves USING (n, shape)
    JOIN lk_islands USING (shape);

    SELECT SUM(dx <> 0 OR dy <> 0), SUM(BIT_COUNT(shape)) INTO v_moving, v_aboard FROM lk_ships;
    IF v_moving >= 16 AND 2 * v_aboard >= v_population THEN
        SET out_west = v_west, out_south = v_south;
    END IF;
END main $$

DELIMITER ;
