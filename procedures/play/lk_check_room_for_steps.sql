DELIMITER $$

CREATE PROCEDURE lk_check_room_for_steps(in_gen BIGINT, in_steps DECIMAL(65))
    SQL SECURITY INVOKER
    COMMENT 'Internal. Refuse steps that lead to a generation with no number.'
BEGIN
    IF in_gen + in_steps > 9223372036854775807 THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Edge of BIGINT: the generation number would pass 2^63 - 1. Take fewer steps';
    END IF;
END $$

DELIMITER ;
