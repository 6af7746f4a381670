-- Have lk_check_step look at the first row of each NextGen. LastGen.sql tells how LAST_INSERT_ID
-- marks that statement. Any other INSERT passes.

DELIMITER $$

CREATE TRIGGER lk_refuse_stale_step BEFORE INSERT ON cells FOR EACH ROW
IF LAST_INSERT_ID() >> 32  -- the one test that another INSERT pays for
    AND NOT CONCAT(LAST_INSERT_ID(), NEW.gen) <=> @lk_checked_step
    AND LAST_INSERT_ID() >> 32 = CRC32(UTC_TIMESTAMP(6))
THEN
    CALL lk_check_step(NEW.gen, LAST_INSERT_ID() & 4294967295);
    SET @lk_checked_step = CONCAT(LAST_INSERT_ID(), NEW.gen);
END IF $$

DELIMITER ;
