DELIMITER $$

CREATE PROCEDURE lk_new_stage(INOUT io_stage INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. A later, positive stage of lk_words that holds nothing yet.'
BEGIN
    SELECT GREATEST(COALESCE(MAX(stage), 0), COALESCE(io_stage, 0), 0) + 1 INTO io_stage
    FROM lk_words;
END $$

DELIMITER ;
