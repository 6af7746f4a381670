-- The result is a stage of lk_words if out_level is NULL, and else a stage of lk_world.

DELIMITER $$

CREATE PROCEDURE lk_travel(
    in_steps BIGINT, INOUT io_stage INT, INOUT io_origin DECIMAL(21),
    OUT out_level INT, OUT out_population DECIMAL(45)
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. From a stage of lk_words, compute a later one, by the method that suits.'
BEGIN
    DECLARE v_steps_left BIGINT DEFAULT in_steps;
    DECLARE v_next_stage INT;

    -- In a longer run, what HashLife remembers outweighs what it wastes.
    IF v_steps_left BETWEEN 1 AND 8192 AND VERSION() NOT LIKE '%MariaDB%' THEN
        CALL lk_sweep(io_stage, v_steps_left);
    END IF;
    IF v_steps_left >= 256 THEN
        CALL lk_fly(io_stage, io_origin, v_steps_left);
    END IF;

    IF v_steps_left > 8 THEN
        CALL lk_hashlife(v_steps_left, io_stage, io_origin, out_level);
        SELECT COALESCE(SUM(population), 0) INTO out_population
        FROM lk_world
        WHERE stage = io_stage;
    ELSE
        WHILE v_steps_left > 0 DO
            CALL lk_new_stage(v_next_stage);
            CALL lk_step_words(io_stage, v_next_stage);
            SET io_stage = v_next_stage, v_steps_left = v_steps_left - 1;
        END WHILE;
        SELECT COALESCE(SUM(BIT_COUNT(bits)), 0) INTO out_population
        FROM lk_words
        WHERE stage = io_stage;
    END IF;
END $$

DELIMITER ;
