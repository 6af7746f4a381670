DELIMITER $$

CREATE PROCEDURE lk_load_words(in_gen BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Start a new workspace, with a stored generation as stage 0 of lk_words.'
BEGIN
    CALL lk_create_workspace();
    CALL lk_read_cells(in_gen, 0);
END $$

DELIMITER ;
