DELIMITER $$

CREATE PROCEDURE lk_check_seeded(in_newest_gen BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Refuse a board that has no generation.'
BEGIN
    IF in_newest_gen IS NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Nothing seeded: CALL Seed(''glider''), or run `lifekit load glider`';
    END IF;
END $$

DELIMITER ;
