-- Each word is padded in front with the empty words since the one before.
-- LAG stands alone: inside COALESCE, MySQL 8.0 gets it wrong when the statement runs again.

DELIMITER $$

CREATE PROCEDURE lk_words_to_bitmap(
    in_stage INT, in_west BIGINT, in_south BIGINT, in_columns INT, OUT out_cells LONGBLOB
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Lay a stage of lk_words out in rows of in_columns words.'
BEGIN
    DECLARE v_rows INT;

    SELECT /*+ SET_VAR(group_concat_max_len = 4000000) */
           GROUP_CONCAT(LPAD(UNHEX(HEX(bits)), 8 * (place - COALESCE(previous, -1)), 0x00)
                        ORDER BY place SEPARATOR '')
    INTO out_cells
    FROM (
        SELECT bits, place, LAG(place) OVER (ORDER BY place) AS previous
        FROM (
            SELECT bits, (64 * (y - in_south) + line) * in_columns + (x - in_west) AS place
            FROM lk_words
            WHERE stage = in_stage
        ) AS placed
    ) AS spaced;

    -- Fill up the last row.
    SET v_rows = (LENGTH(out_cells) - 1) DIV (8 * in_columns) + 1;
    SET out_cells = RPAD(out_cells, 8 * in_columns * v_rows, 0x00);
END $$

DELIMITER ;
