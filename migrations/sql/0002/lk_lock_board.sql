DELIMITER $$

CREATE PROCEDURE lk_lock_board()
    SQL SECURITY DEFINER
    COMMENT 'Internal. Wait for the board, and hold it until the transaction ends.'
BEGIN
    -- Unlike SELECT ... FOR UPDATE, this still locks if someone has deleted the row.
    INSERT INTO lk_turn (id) VALUES (1) ON DUPLICATE KEY UPDATE id = 1;
END $$

DELIMITER ;
