-- The world jumps 32 * 2^level generations at a time. A level up, half as many jumps are left,
-- but the futures of the larger nodes have yet to be learnt. That pays only where things repeat,
-- so the world stays at a level for as long as much of it is new.

DELIMITER $$

CREATE PROCEDURE lk_hashlife(
    in_steps BIGINT, INOUT io_stage INT, INOUT io_origin DECIMAL(21), OUT out_level INT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Step any colony any distance, from a stage of lk_words to one of lk_world.'
BEGIN
    DECLARE v_jumps BIGINT DEFAULT in_steps DIV 32;
    DECLARE v_nodes BIGINT;
    DECLARE v_blocks_left DECIMAL(65) DEFAULT COALESCE(@lifekit_max_blocks, 2000000);
    DECLARE v_left_before, v_just_learnt DECIMAL(65);

    CALL lk_create_tree();
    CALL lk_words_to_leaves(io_stage);
    SET out_level = 0;

    IF in_steps MOD 32 > 0 THEN
        CALL lk_jump(0, in_steps MOD 32, io_stage, v_blocks_left);
        SET io_origin = io_origin + 32;
        -- Those futures were short ones. The LIMIT is for sql_safe_updates.
        DELETE FROM lk_futures WHERE quad > REPEAT(0x00, 64) LIMIT 9223372036854775807;
    END IF;

    WHILE v_jumps > 0 DO
        SELECT COUNT(*) INTO v_nodes FROM lk_world WHERE stage = io_stage;

        IF v_jumps MOD 2 = 1 OR v_just_learnt IS NULL OR 4 * v_just_learnt > v_nodes THEN
            SET v_left_before = v_blocks_left;
            CALL lk_jump(out_level, 32, io_stage, v_blocks_left);
            SET v_just_learnt = v_left_before - v_blocks_left,
                io_origin = io_origin + (32 << out_level),
                v_jumps = v_jumps - 1;
        ELSE
            CALL lk_merge(io_stage);
            SET out_level = out_level + 1, v_jumps = v_jumps DIV 2;
        END IF;
    END WHILE;
END $$

DELIMITER ;
