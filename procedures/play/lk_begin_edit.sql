-- KILL QUERY skips every handler. So an edit orders its statements to do no harm if cut short.

DELIMITER $$

CREATE PROCEDURE lk_begin_edit(OUT out_on_our_own BOOLEAN, OUT out_gen BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Take a turn that can be undone, and give the newest generation or NULL.'
BEGIN
    DECLARE v_on_our_own BOOLEAN;

    -- A failure gives the caller no OUT values, so it could not know what to undo.
    DECLARE EXIT HANDLER FOR SQLEXCEPTION
    BEGIN
        CALL lk_abandon_edit(v_on_our_own);
        RESIGNAL;
    END;

    CALL lk_is_outside_transaction(v_on_our_own);
    IF v_on_our_own THEN
        START TRANSACTION;
        SAVEPOINT lk_own_transaction;
    END IF;
    SAVEPOINT lk_edit;

    CALL lk_lock_board();
    -- Locking reads see the newest commits, however old the caller's snapshot is.
    SELECT MAX(gen), v_on_our_own INTO out_gen, out_on_our_own FROM (
        SELECT gen FROM cells ORDER BY gen DESC LIMIT 1 LOCK IN SHARE MODE
    ) AS newest;
END $$

DELIMITER ;
