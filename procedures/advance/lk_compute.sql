-- This touches temporary tables only, so it needs no lock.

DELIMITER $$

CREATE PROCEDURE lk_compute(
    in_steps BIGINT, OUT out_stage INT, OUT out_origin DECIMAL(21), OUT out_as_leaves BOOLEAN
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. From stage 0 of lk_words, compute what lk_store is to write.'
BEGIN
    DECLARE v_level INT;
    DECLARE v_population DECIMAL(45);

    CALL lk_check_string_room();
    SET out_stage = 0, out_origin = -9223372036854775808;
    CALL lk_travel(in_steps, out_stage, out_origin, v_level, v_population);
    CALL lk_check_population(v_population);

    SET out_as_leaves = v_level IS NOT NULL;
    IF out_as_leaves THEN
        CALL lk_split_world(v_level, out_stage);
    END IF;
END $$

DELIMITER ;
