-- XOR lifts a ship off the ground, and sets one down.

DELIMITER $$

CREATE PROCEDURE lk_toggle_ships(
    INOUT io_stage INT, in_west BIGINT, in_south BIGINT, in_now BIGINT, in_drift BIGINT,
    in_due_before BIGINT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Make a new stage of lk_words, with the ships that are due added or removed.'
BEGIN
    DECLARE v_ground INT DEFAULT io_stage;

    CALL lk_new_stage(io_stage);
    INSERT INTO lk_next_words (stage, x, y, line, bits)
    WITH RECURSIVE eight AS (
        SELECT 0 AS n UNION ALL SELECT n + 1 FROM eight WHERE n < 7
    ), ship_rows AS (
        SELECT west + dx * (in_now DIV 4) - in_drift AS cell_x,
               south + dy * (in_now DIV 4) - in_drift + n AS cell_y,
               shape >> 8 * n << 56 AS cells
        FROM lk_ships
        JOIN eight
        WHERE LEAST(meets_at, clear_until) < in_due_before
    )
    SELECT io_stage, x, y, line, BIT_XOR(bits) AS live
    FROM (
        SELECT x, y, line, bits FROM lk_words WHERE stage = v_ground
        UNION ALL
        -- A row may spill over into the next word.
        SELECT in_west + cell_x DIV 64 + spill, in_south + cell_y DIV 64, cell_y MOD 64,
               IF(spill, cells << (64 - cell_x MOD 64), cells >> cell_x MOD 64)
        FROM ship_rows
        JOIN (SELECT 0 AS spill UNION ALL SELECT 1) AS halves
    ) AS parts
    GROUP BY x, y, line
    HAVING live > 0;

    INSERT INTO lk_words SELECT * FROM lk_next_words WHERE stage = io_stage;
END $$

DELIMITER ;
