DELIMITER $$

CREATE PROCEDURE lk_world_to_words(in_level INT, INOUT io_stage INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Turn a stage of lk_world into a new stage of lk_words.'
BEGIN
    DECLARE v_leaf_stage INT;

    CALL lk_split_world(in_level, io_stage);
    SET v_leaf_stage = io_stage;
    CALL lk_new_stage(io_stage);

    INSERT INTO lk_words (stage, x, y, line, bits)
    SELECT io_stage, x, y, line, bits
    FROM lk_world
    STRAIGHT_JOIN lk_leaf_words ON lk_leaf_words.node = lk_world.node
    WHERE stage = v_leaf_stage;
END $$

DELIMITER ;
