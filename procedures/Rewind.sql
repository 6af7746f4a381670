-- Make a generation the newest again, and delete those after it.

DELIMITER $$

CREATE PROCEDURE Rewind(in_gen DECIMAL(65, 30))
    SQL SECURITY DEFINER
    COMMENT 'Go back to a generation, and forget what came after. Example: CALL Rewind(100)'
BEGIN
    DECLARE v_last_insert_id BIGINT UNSIGNED DEFAULT LAST_INSERT_ID();
    DECLARE v_on_our_own, v_as_leaves BOOLEAN;
    DECLARE v_wanted, v_newest, v_stored BIGINT;
    DECLARE v_stage INT;
    DECLARE v_origin DECIMAL(21);

    DECLARE EXIT HANDLER FOR SQLEXCEPTION
    BEGIN
        CALL lk_abandon_edit(v_on_our_own);
        RESIGNAL;
    END;

    CALL lk_check_whole(in_gen, 'gen', NULL);
    SET v_wanted = in_gen;
    CALL lk_begin_edit(v_on_our_own, v_newest);
    CALL lk_check_seeded(v_newest);

    SELECT MAX(gen) INTO v_stored FROM (
        SELECT gen FROM cells WHERE gen <= v_wanted ORDER BY gen DESC LIMIT 1 LOCK IN SHARE MODE
    ) AS nearest;
    IF v_wanted > v_newest THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'No such generation: it is still to come. Advance goes forward';
    ELSEIF v_stored IS NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'No such generation: it lies before all that are stored. Census lists those';
    ELSEIF v_stored < v_wanted THEN
        -- Advance jumped over it.
        CALL lk_load_words(v_stored);
        CALL lk_compute(v_wanted - v_stored, v_stage, v_origin, v_as_leaves);
        CALL lk_store(v_stage, v_origin, v_as_leaves, v_wanted);
    END IF;

    DELETE FROM cells WHERE gen > v_wanted LIMIT 9223372036854775807;  -- for sql_safe_updates
    DELETE FROM lk_edits WHERE gen > v_wanted LIMIT 9223372036854775807;

    CALL lk_end_edit(v_on_our_own, v_last_insert_id);
END $$

DELIMITER ;
