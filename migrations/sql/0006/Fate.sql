-- What becomes of the newest generation. See docs/sql.md for what each answer means.

DELIMITER $$

CREATE PROCEDURE Fate(in_max_steps DECIMAL(65, 30))
    SQL SECURITY DEFINER
    COMMENT 'Say whether the colony dies, repeats, flies or settles. Example: CALL Fate(6000)'
BEGIN
    DECLARE v_gen, v_after, v_period, v_dx, v_dy, v_watched BIGINT;
    DECLARE v_first_step INT;
    DECLARE v_fate VARCHAR(10);

    DECLARE EXIT HANDLER FOR SQLEXCEPTION
    BEGIN
        CALL lk_drop_workspace();
        RESIGNAL;
    END;

    CALL lk_check_whole(in_max_steps, 'max_steps', 0);
    CALL lk_look_at_board(v_gen);
    CALL lk_skip_turmoil(in_max_steps, v_first_step);
    CALL lk_watch(v_first_step, in_max_steps, v_fate, v_after, v_period, v_dx, v_dy, v_watched);

    -- The answer is exact only if its beginning was seen.
    IF v_first_step > 0 AND (v_after > v_first_step) IS NOT TRUE THEN
        CALL lk_look_at_board(v_gen);
        CALL lk_watch(0, in_max_steps, v_fate, v_after, v_period, v_dx, v_dy, v_watched);
    END IF;

    SELECT COALESCE(v_fate, 'unknown') AS fate, v_after AS after_steps, v_period AS period,
           v_dx AS dx, v_dy AS dy, v_watched AS watched_steps;
    CALL lk_drop_workspace();
END $$

DELIMITER ;
