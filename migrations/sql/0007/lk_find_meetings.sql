-- Within its period a ship strays four cells at most from its 8 x 8 box. So two cannot touch while
-- their boxes start 20 apart in x or in y. Ships on the same course never come nearer.

DELIMITER $$

CREATE PROCEDURE lk_find_meetings()
    SQL SECURITY INVOKER
    COMMENT 'Internal. Note for each ship the first step at which another may be near.'
BEGIN
    INSERT INTO lk_other_ships SELECT dx, dy, west, south FROM lk_ships;

    INSERT INTO lk_meetings (west, south, step)
    WITH pairs AS (
        SELECT ship.west, ship.south,
               other.west - ship.west AS gap_x, NULLIF(ship.dx - other.dx, 0) AS gain_x,
               other.south - ship.south AS gap_y, NULLIF(ship.dy - other.dy, 0) AS gain_y
        FROM lk_ships AS ship
        STRAIGHT_JOIN (
            SELECT DISTINCT dx, dy FROM lk_shapes JOIN lk_moves USING (n, shape)
        ) AS course ON (course.dx, course.dy) <> (ship.dx, ship.dy)
        STRAIGHT_JOIN lk_other_ships AS other ON (other.dx, other.dy) = (course.dx, course.dy)
        -- How far the other lies off the line of approach. This rules out most pairs cheaply.
        WHERE ABS((other.west - ship.west) * (ship.dy - other.dy)
                - (other.south - ship.south) * (ship.dx - other.dx))
            < 20 * (ABS(ship.dx - other.dx) + ABS(ship.dy - other.dy))
    ), periods AS (
        -- When they come within 20 in both axes, and when they have passed in one.
        SELECT west, south,
               GREATEST(COALESCE((gap_x - 20 * SIGN(gain_x)) DIV gain_x, 0),
                        COALESCE((gap_y - 20 * SIGN(gain_y)) DIV gain_y, 0), 0) AS near,
               LEAST(COALESCE((gap_x + 20 * SIGN(gain_x)) DIV gain_x, 0),
                     COALESCE((gap_y + 20 * SIGN(gain_y)) DIV gain_y, 0)) AS past
        FROM pairs
    )
    SELECT west, south, 4 * MIN(near) FROM periods WHERE past >= 0 GROUP BY west, south;

    UPDATE lk_ships
    SET meets_at = COALESCE((
        SELECT step FROM lk_meetings
        WHERE (lk_meetings.west, lk_meetings.south) = (lk_ships.west, lk_ships.south)
    ), 1 << 60)
    WHERE meets_at = 0
    LIMIT 9223372036854775807;  -- for sql_safe_updates
END $$

DELIMITER ;
