-- This touches temporary tables only, so it needs no lock.

DELIMITER $$

CREATE PROCEDURE lk_compute(in_steps BIGINT, OUT out_stage INT, OUT out_origin DECIMAL(21))
    SQL SECURITY INVOKER
    COMMENT 'Internal. From stage 0 of lk_words, compute the stage that is in_steps later.'
BEGIN
    DECLARE v_population DECIMAL(45);

    CALL lk_check_string_room();
    SET out_stage = 0, out_origin = -9223372036854775808;
    CALL lk_project(
        in_steps, COALESCE(@lifekit_max_cells, 10000000), out_stage, out_origin, v_population
    );
    CALL lk_check_population(v_population);
END $$

DELIMITER ;
