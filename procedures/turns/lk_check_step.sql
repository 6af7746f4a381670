-- NextGen has read the board with no turn, and perhaps with no lock. So take the turn now, and
-- see that the board is still what it read. LastGen.sql computes the same hash.

DELIMITER $$

CREATE PROCEDURE lk_check_step(in_gen BIGINT, in_hash_read INT UNSIGNED)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Refuse to let NextGen store in_gen, unless that follows the newest.'
BEGIN
    DECLARE v_newest BIGINT;
    DECLARE v_hash INT UNSIGNED;

    IF /*M! @@tx_isolation */ /*!80000 @@transaction_isolation */ = 'READ-UNCOMMITTED'
        AND NOT @lifekit_before <=> in_gen - 1  -- Board.step() has taken the turn before it read
    THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Dirty read: NextGen could see half a generation. Use READ COMMITTED, or Advance(1)';
    END IF;

    CALL lk_lock_board();
    SELECT MAX(gen) INTO v_newest
    FROM (SELECT gen FROM cells ORDER BY gen DESC LIMIT 1 LOCK IN SHARE MODE) AS newest;
    SELECT CRC32(CONCAT(v_newest, ' ', SUM(CRC32(CONCAT_WS(' ', x, y))))) INTO v_hash
    FROM cells
    WHERE gen = v_newest
    LOCK IN SHARE MODE;

    IF (v_newest = in_gen - 1 AND v_hash = in_hash_read) IS NOT TRUE THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Stale call: the board has moved since you read it. End the transaction and call again';
    END IF;
END $$

DELIMITER ;
