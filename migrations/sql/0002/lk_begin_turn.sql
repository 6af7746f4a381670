DELIMITER $$

CREATE PROCEDURE lk_begin_turn(OUT out_gen BIGINT)
    SQL SECURITY DEFINER
    COMMENT 'Internal. Lock the board, check that it can be stepped, and give its last generation.'
BEGIN
    DECLARE v_rules_hold BOOLEAN;
    DECLARE CONTINUE HANDLER FOR NOT FOUND SET out_gen = NULL;

    CALL lk_lock_board();

    -- Locking reads see the newest commits, however old the caller's snapshot is.
    SELECT gen INTO out_gen FROM cells ORDER BY gen DESC LIMIT 1 LOCK IN SHARE MODE;

    -- The unique key rules out repeats, so eight adjacent offsets are the right eight.
    SELECT COUNT(*) = 8 AND SUM(x IN (-1, 0, 1) AND y IN (-1, 0, 1) AND (x <> 0 OR y <> 0)) = 8
    INTO v_rules_hold
    FROM dxdy LOCK IN SHARE MODE;

    IF NOT v_rules_hold THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Rules changed: dxdy must hold exactly the eight neighbours. Run `lifekit repair`';
    ELSEIF out_gen IS NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Nothing seeded: insert into cells, call Board.seed() or run `lifekit load glider`';
    END IF;
END $$

DELIMITER ;
