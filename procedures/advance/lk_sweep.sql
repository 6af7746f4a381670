-- The whole colony as one bitmap, with its rows from south to north, and a frame that grows with
-- it. This stops early, or never starts, if the frame is mostly empty: that is for HashLife.

DELIMITER $$

CREATE PROCEDURE lk_sweep(INOUT io_stage INT, INOUT io_steps_left BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Step a compact colony directly, for as long as that is the cheaper way.'
main: BEGIN
    DECLARE v_cells, v_west_edge, v_east_edge LONGBLOB;
    DECLARE v_west, v_south, v_columns, v_rows, v_population, v_max_bytes BIGINT;
    DECLARE v_line INT;
    DECLARE v_steps_after BIGINT DEFAULT 0;
    DECLARE v_more_west, v_more_east BOOLEAN;

    SELECT MIN(x), MAX(x) - MIN(x) + 1, MIN(y), LEAST(MAX(y) - MIN(y) + 1, 1 << 32) * 64,
           SUM(BIT_COUNT(bits))
    INTO v_west, v_columns, v_south, v_rows, v_population
    FROM lk_words
    WHERE stage = io_stage;

    -- About where a HashLife step costs the same, and well within what a string may hold.
    -- Margins and halos add 200 rows.
    SET v_max_bytes = LEAST(128000 + 64 * v_population, 2000000, @@max_allowed_packet DIV 4);
    IF io_steps_left > 4096 THEN
        -- Only to bring up a small seed, whose first steps give HashLife too little to do at once.
        SET v_max_bytes = IF(v_population < 100, LEAST(v_max_bytes, 56000), 0),
            v_steps_after = io_steps_left - 2560;
    END IF;
    IF v_population IS NULL OR v_columns > v_max_bytes DIV (8 * (v_rows + 200)) THEN
        LEAVE main;
    END IF;

    CALL lk_words_to_bitmap(io_stage, v_west, v_south, v_columns, v_cells);
    SET io_steps_left = io_steps_left - v_steps_after;
    SET v_line = 0;  -- of the first row, counted from the first line of v_south

    WHILE io_steps_left > 0 AND LENGTH(v_cells) BETWEEN 1 AND v_max_bytes - 1600 * v_columns DO
        -- Eight steps spread a colony by eight cells at most: one byte.
        SET v_rows = LENGTH(v_cells) DIV (8 * v_columns),
            v_west_edge = REPEAT(RPAD(0xFF, 8 * v_columns, 0x00), v_rows),
            v_east_edge = REPEAT(LPAD(0xFF, 8 * v_columns, 0x00), v_rows),
            v_more_west = BIT_COUNT(v_cells & v_west_edge) > 0,
            v_more_east = BIT_COUNT(v_cells & v_east_edge) > 0;
        IF v_more_west OR v_more_east THEN
            CALL lk_widen_bitmap(v_cells, v_columns, v_more_west, v_more_east);
            SET v_west = v_west - v_more_west;
        END IF;

        CALL lk_step_in_frame(v_cells, 8 * v_columns, v_line, io_steps_left);
    END WHILE;

    SET io_steps_left = io_steps_left + v_steps_after;
    CALL lk_new_stage(io_stage);
    CALL lk_bitmap_to_words(v_cells, v_west, v_south, v_line, v_columns, io_stage);
END main $$

DELIMITER ;
