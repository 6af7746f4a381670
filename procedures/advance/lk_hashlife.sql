-- The world jumps 32 * 2^level generations at a time. So it climbs through the levels, and
-- jumps at each one whose binary digit is set in the number of steps.

DELIMITER $$

CREATE PROCEDURE lk_hashlife(
    in_steps BIGINT, in_most_cells DECIMAL(65),
    INOUT io_stage INT, INOUT io_origin DECIMAL(21), OUT out_population DECIMAL(45)
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Step any colony any distance, from one stage of lk_words to a later one.'
BEGIN
    DECLARE v_level, v_batch INT DEFAULT 0;
    DECLARE v_jumps BIGINT DEFAULT in_steps DIV 32;
    DECLARE v_blocks_left DECIMAL(65) DEFAULT COALESCE(@lifekit_max_blocks, 2000000);
    DECLARE v_origin DECIMAL(21) DEFAULT io_origin;

    CALL lk_create_tree();
    CALL lk_words_to_leaves(io_stage);

    IF in_steps MOD 32 > 0 THEN
        CALL lk_jump(0, in_steps MOD 32, io_stage, v_batch, v_blocks_left);
        SET v_origin = v_origin + 32;
        -- Those futures were short ones. The LIMIT is for sql_safe_updates.
        DELETE FROM lk_futures WHERE quad > REPEAT(0x00, 64) LIMIT 9223372036854775807;
    END IF;

    WHILE v_jumps > 0 DO
        IF v_jumps MOD 2 = 1 THEN
            CALL lk_jump(v_level, 32, io_stage, v_batch, v_blocks_left);
            SET v_origin = v_origin + (32 << v_level);
        END IF;
        SET v_jumps = v_jumps DIV 2;
        IF v_jumps > 0 THEN
            CALL lk_merge(io_stage);
            SET v_level = v_level + 1;
        END IF;
    END WHILE;

    SELECT COALESCE(SUM(population), 0) INTO out_population FROM lk_world WHERE stage = io_stage;
    IF out_population > in_most_cells THEN
        SET io_stage = NULL;
    ELSE
        CALL lk_world_to_words(v_level, io_stage);
        SET io_origin = v_origin;
    END IF;
END $$

DELIMITER ;
