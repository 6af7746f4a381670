-- Start an empty board, from RLE or from a name in the view Classics.

DELIMITER $$

CREATE PROCEDURE Seed(in_pattern LONGTEXT CHARACTER SET utf8mb4)
    SQL SECURITY DEFINER
    COMMENT 'Start an empty board from RLE or a classic''s name. Example: CALL Seed(''gosper-gun'')'
BEGIN
    DECLARE v_last_insert_id BIGINT UNSIGNED DEFAULT LAST_INSERT_ID();
    DECLARE v_on_our_own BOOLEAN;
    DECLARE v_gen BIGINT;

    DECLARE EXIT HANDLER FOR SQLEXCEPTION
    BEGIN
        CALL lk_abandon_edit(v_on_our_own);
        RESIGNAL;
    END;

    CALL lk_read_pattern(in_pattern);
    CALL lk_begin_edit(v_on_our_own, v_gen);
    IF v_gen IS NOT NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Board in use: add to it with Place, or delete its history first with TRUNCATE cells';
    END IF;

    CALL lk_store_runs(0, 0, 1);
    IF NOT EXISTS (SELECT 1 FROM lk_runs) THEN
        INSERT INTO cells (x, y, gen) VALUES (NULL, NULL, 1);
    END IF;

    CALL lk_end_edit(v_on_our_own, v_last_insert_id);
END $$

DELIMITER ;
