DELIMITER $$

CREATE PROCEDURE lk_take_blocks(in_count INT, INOUT io_blocks_left DECIMAL(65))
    SQL SECURITY INVOKER
    COMMENT 'Internal. Refuse to remember more than @lifekit_max_blocks blocks.'
BEGIN
    SET io_blocks_left = io_blocks_left - in_count;

    IF io_blocks_left < 0 THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Too large: out of working space. Take fewer steps, '
            'or raise @lifekit_max_blocks (--max-blocks)';
    END IF;
END $$

DELIMITER ;
