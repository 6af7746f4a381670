DELIMITER $$

CREATE PROCEDURE lk_new_stage(OUT out_stage INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. A positive stage of lk_words that holds nothing yet.'
BEGIN
    SELECT GREATEST(COALESCE(MAX(stage), 0), 0) + 1 INTO out_stage FROM lk_words;
END $$

DELIMITER ;
