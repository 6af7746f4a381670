DELIMITER $$

CREATE PROCEDURE lk_drop_fleet()
    SQL SECURITY INVOKER
    COMMENT 'Internal. Drop the temporary tables of lk_fly.'
BEGIN
    DECLARE no_such_table CONDITION FOR 1051;
    DECLARE CONTINUE HANDLER FOR no_such_table BEGIN END;

    DROP TEMPORARY TABLE IF EXISTS
        lk_dots, lk_other_dots, lk_islands, lk_shapes, lk_moves, lk_ships, lk_other_ships,
        lk_meetings;
END $$

DELIMITER ;
