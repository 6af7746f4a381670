-- Clear a box of the newest generation, edges included. Any two opposite corners will do.

DELIMITER $$

CREATE PROCEDURE Erase(
    in_x1 DECIMAL(65, 30), in_y1 DECIMAL(65, 30), in_x2 DECIMAL(65, 30), in_y2 DECIMAL(65, 30)
)
    SQL SECURITY DEFINER
    COMMENT 'Clear the box between two corners. Example: CALL Erase(0, 0, 9, -9)'
BEGIN
    DECLARE v_last_insert_id BIGINT UNSIGNED DEFAULT LAST_INSERT_ID();
    DECLARE v_on_our_own BOOLEAN;
    DECLARE v_gen, v_west, v_east, v_south, v_north BIGINT;
    DECLARE v_before BIGINT UNSIGNED;

    DECLARE EXIT HANDLER FOR SQLEXCEPTION
    BEGIN
        CALL lk_abandon_edit(v_on_our_own);
        RESIGNAL;
    END;

    CALL lk_check_whole(in_x1, 'x1', NULL);
    CALL lk_check_whole(in_y1, 'y1', NULL);
    CALL lk_check_whole(in_x2, 'x2', NULL);
    CALL lk_check_whole(in_y2, 'y2', NULL);
    SET v_west = LEAST(in_x1, in_x2), v_east = GREATEST(in_x1, in_x2),
        v_south = LEAST(in_y1, in_y2), v_north = GREATEST(in_y1, in_y2);

    CALL lk_begin_edit(v_on_our_own, v_gen);
    CALL lk_check_seeded(v_gen);
    CALL lk_unedited_fingerprint(v_gen, v_before);

    -- Should no cell be left, this row keeps the generation in being. lk_note_edit tidies it.
    INSERT INTO cells (x, y, gen) VALUES (NULL, NULL, v_gen);
    DELETE FROM cells
    WHERE gen = v_gen AND x BETWEEN v_west AND v_east AND y BETWEEN v_south AND v_north
    LIMIT 9223372036854775807;  -- for sql_safe_updates

    CALL lk_note_edit(v_gen, v_before);
    CALL lk_end_edit(v_on_our_own, v_last_insert_id);
END $$

DELIMITER ;
