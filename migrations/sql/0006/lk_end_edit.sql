DELIMITER $$

CREATE PROCEDURE lk_end_edit(in_on_our_own BOOLEAN, in_last_insert_id BIGINT UNSIGNED)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Finish what lk_begin_edit began, and leave the session as it was.'
BEGIN
    RELEASE SAVEPOINT lk_edit;
    IF in_on_our_own AND @lifekit_caller_commits IS NOT TRUE THEN
        COMMIT AND NO CHAIN NO RELEASE;
    END IF;
    CALL lk_drop_workspace();
    DO LAST_INSERT_ID(in_last_insert_id);
END $$

DELIMITER ;
