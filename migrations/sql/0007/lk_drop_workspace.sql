-- Also run before creating them, since KILL QUERY leaves them behind.

DELIMITER $$

CREATE PROCEDURE lk_drop_workspace()
    SQL SECURITY INVOKER
    COMMENT 'Internal. Drop the temporary tables of every public procedure.'
BEGIN
    DECLARE no_such_table CONDITION FOR 1051;
    DECLARE CONTINUE HANDLER FOR no_such_table BEGIN END;  -- keeps the note from the caller

    CALL lk_drop_tree();
    CALL lk_drop_fleet();
    DROP TEMPORARY TABLE IF EXISTS lk_words, lk_next_words, lk_tags, lk_runs, lk_forecast, lk_trail;
END $$

DELIMITER ;
