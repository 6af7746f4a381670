-- The default is far above real use: storing that many rows takes minutes.

DELIMITER $$

CREATE PROCEDURE lk_check_population(in_population DECIMAL(45))
    SQL SECURITY INVOKER
    COMMENT 'Internal. Refuse a result of more than @lifekit_max_cells cells.'
BEGIN
    DECLARE v_message TEXT;

    IF in_population > COALESCE(@lifekit_max_cells, 10000000) THEN
        SET v_message = CONCAT(
            'Too large: the result has ', in_population, ' cells. ',
            'Take fewer steps, or raise @lifekit_max_cells (--max-cells)'
        );
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = v_message;
    END IF;
END $$

DELIMITER ;
