DELIMITER $$

CREATE PROCEDURE lk_drop_tree()
    SQL SECURITY INVOKER
    COMMENT 'Internal. Drop the temporary tables of HashLife.'
BEGIN
    DECLARE no_such_table CONDITION FOR 1051;
    DECLARE CONTINUE HANDLER FOR no_such_table BEGIN END;

    DROP TEMPORARY TABLE IF EXISTS
        lk_nodes, lk_futures, lk_world, lk_quads, lk_leaves, lk_leaf_words, lk_numbers, lk_sites;
END $$

DELIMITER ;
