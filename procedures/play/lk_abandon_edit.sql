DELIMITER $$

CREATE PROCEDURE lk_abandon_edit(in_on_our_own BOOLEAN)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Undo an edit, and nothing of the caller''s. NULL means that none began.'
BEGIN
    DECLARE no_such_savepoint CONDITION FOR 1305;  -- a deadlock has undone everything already
    DECLARE CONTINUE HANDLER FOR no_such_savepoint BEGIN END;

    IF in_on_our_own THEN
        ROLLBACK AND NO CHAIN NO RELEASE;
    ELSEIF NOT in_on_our_own THEN
        ROLLBACK TO SAVEPOINT lk_edit;
    END IF;
    CALL lk_drop_workspace();
END $$

DELIMITER ;
