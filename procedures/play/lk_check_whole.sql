-- Arguments are DECIMAL, because BIGINT would round 1.5 and clip 1e30.

DELIMITER $$

CREATE PROCEDURE lk_check_whole(in_value DECIMAL(65, 30), in_name VARCHAR(16), in_least BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Refuse an argument that is not a whole number from in_least on.'
BEGIN
    DECLARE v_least BIGINT DEFAULT COALESCE(in_least, -9223372036854775808);
    DECLARE v_message TEXT;

    IF (in_value = FLOOR(in_value) AND in_value BETWEEN v_least AND 9223372036854775807) IS NOT TRUE
    THEN
        SET v_message = CONCAT(
            'Bad argument: give ', in_name, ' as a whole number from ',
            COALESCE(in_least, '-2^63'), ' to 2^63 - 1'
        );
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = v_message;
    END IF;
END $$

DELIMITER ;
