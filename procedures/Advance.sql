-- Store the generation in_steps after the last one, and none between. See docs/advance.md.
-- A caller may raise the limits: SET @lifekit_max_cells = ..., @lifekit_max_blocks = ...
-- To read the result before anyone else moves the board: SET @lifekit_caller_commits = TRUE

DELIMITER $$

CREATE PROCEDURE Advance(in_steps DECIMAL(65, 30))  -- BIGINT would round 1.5 and clip 1e30
    SQL SECURITY DEFINER
    COMMENT 'Store generation last + n, and none between. Example: CALL Advance(1000000)'
main: BEGIN
    DECLARE v_last_insert_id BIGINT UNSIGNED DEFAULT LAST_INSERT_ID();
    DECLARE v_on_our_own, v_computed, v_as_leaves, v_stored BOOLEAN DEFAULT FALSE;
    DECLARE v_gen BIGINT;
    DECLARE v_stage INT;
    DECLARE v_origin DECIMAL(21);

    DECLARE EXIT HANDLER FOR SQLEXCEPTION
    BEGIN
        IF v_on_our_own THEN
            ROLLBACK AND NO CHAIN NO RELEASE;
        END IF;
        CALL lk_drop_workspace();
        RESIGNAL;
    END;

    IF in_steps IS NULL OR in_steps < 0 OR in_steps <> FLOOR(in_steps) THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Bad argument: n is NULL, negative or fractional. Give a whole number, 0 or more';
    ELSEIF in_steps = 0 THEN
        LEAVE main;
    END IF;

    CALL lk_is_outside_transaction(v_on_our_own);

    -- KILL QUERY skips every handler, and would leave a transaction open with the board locked.
    -- So do the long part between two short ones, and hope that nobody moves the board meanwhile.
    IF v_on_our_own AND in_steps > 1 THEN
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;  -- which reads without locking each row
        CALL lk_begin_advance(in_steps, v_on_our_own, v_gen);
        CALL lk_load_words(v_gen);
        COMMIT AND NO CHAIN NO RELEASE;
        CALL lk_compute(in_steps, v_stage, v_origin, v_as_leaves);
    END IF;

    CALL lk_begin_advance(in_steps, v_on_our_own, v_gen);
    IF in_steps = 1 THEN
        CALL lk_try_single_step(v_gen, v_stored);
    ELSEIF v_on_our_own THEN
        CALL lk_is_unmoved(v_gen, v_computed);
    END IF;

    IF NOT v_stored THEN
        IF NOT v_computed THEN
            CALL lk_load_words(v_gen);
            CALL lk_compute(in_steps, v_stage, v_origin, v_as_leaves);
        END IF;
        CALL lk_store(v_stage, v_origin, v_as_leaves, v_gen + in_steps);
    END IF;

    IF v_on_our_own AND @lifekit_caller_commits IS NOT TRUE THEN
        COMMIT AND NO CHAIN NO RELEASE;
    END IF;
    CALL lk_drop_workspace();
    DO LAST_INSERT_ID(v_last_insert_id);
END main $$

DELIMITER ;
