-- Add a pattern to the newest generation. The top left corner is that of its live cells.

DELIMITER $$

CREATE PROCEDURE Place(
    in_pattern LONGTEXT CHARACTER SET utf8mb4, in_x DECIMAL(65, 30), in_y DECIMAL(65, 30)
)
    SQL SECURITY DEFINER
    COMMENT 'Add a pattern, top left corner at (x, y). Example: CALL Place(''glider'', 10, -5)'
BEGIN
    DECLARE v_last_insert_id BIGINT UNSIGNED DEFAULT LAST_INSERT_ID();
    DECLARE v_on_our_own BOOLEAN;
    DECLARE v_gen BIGINT;
    DECLARE v_left, v_top DECIMAL(45);
    DECLARE v_before BIGINT UNSIGNED;

    DECLARE EXIT HANDLER FOR SQLEXCEPTION
    BEGIN
        CALL lk_abandon_edit(v_on_our_own);
        RESIGNAL;
    END;

    CALL lk_check_whole(in_x, 'x', NULL);
    CALL lk_check_whole(in_y, 'y', NULL);
    CALL lk_read_pattern(in_pattern);
    SELECT MIN(x), MAX(y) INTO v_left, v_top FROM lk_runs;

    CALL lk_begin_edit(v_on_our_own, v_gen);
    CALL lk_check_seeded(v_gen);
    IF v_left IS NOT NULL THEN
        CALL lk_unedited_fingerprint(v_gen, v_before);
        CALL lk_store_runs(in_x - v_left, in_y - v_top, v_gen);
        CALL lk_note_edit(v_gen, v_before);
    END IF;

    CALL lk_end_edit(v_on_our_own, v_last_insert_id);
END $$

DELIMITER ;
