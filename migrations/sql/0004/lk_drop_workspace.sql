-- Also run before creating them, since KILL QUERY leaves them behind.

DELIMITER $$

CREATE PROCEDURE lk_drop_workspace()
    SQL SECURITY INVOKER
    COMMENT 'Internal. Drop the temporary tables of Advance.'
BEGIN
    DECLARE no_such_table CONDITION FOR 1051;
    DECLARE CONTINUE HANDLER FOR no_such_table BEGIN END;  -- keeps the note from the caller

    DROP TEMPORARY TABLE IF EXISTS
        lk_words, lk_nodes, lk_futures, lk_wanted, lk_grids, lk_answers, lk_world, lk_quads,
        lk_numbers, lk_windows, lk_pieces, lk_leaves, lk_sites;
END $$

DELIMITER ;
