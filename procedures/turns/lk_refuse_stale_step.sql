-- Stop NextGen from storing a generation under another number than the next. LastGen.sql tells
-- how LAST_INSERT_ID comes to hold the generation that it read. Any other INSERT passes.

DELIMITER $$

CREATE TRIGGER lk_refuse_stale_step BEFORE INSERT ON cells FOR EACH ROW
IF LAST_INSERT_ID() >> 32  -- the one test that another INSERT pays for
    AND LAST_INSERT_ID() >> 32 = CRC32(UTC_TIMESTAMP(6))
    AND LAST_INSERT_ID() & 4294967295 <> CRC32(NEW.gen - 1)
THEN
    SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
        'Stale call: the board has moved since this caller read it. End the transaction, and call again';
END IF $$

DELIMITER ;
