-- Savepoints last only inside a transaction, which is how a routine can tell.

DELIMITER $$

CREATE PROCEDURE lk_is_outside_transaction(OUT out_outside BOOLEAN)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Whether Advance has to open and commit a transaction of its own.'
BEGIN
    DECLARE no_such_savepoint CONDITION FOR 1305;
    DECLARE EXIT HANDLER FOR no_such_savepoint BEGIN END;

    SET out_outside = TRUE;
    SAVEPOINT lk_probe;
    RELEASE SAVEPOINT lk_probe;

    SET out_outside = FALSE;
    -- This one exists only if KILL QUERY left a transaction of Advance's own open. The caller
    -- has since counted on autocommit, so whatever it holds is committed, not rolled back.
    RELEASE SAVEPOINT lk_own_transaction;
    COMMIT AND NO CHAIN NO RELEASE;
    SET out_outside = TRUE;
END $$

DELIMITER ;
