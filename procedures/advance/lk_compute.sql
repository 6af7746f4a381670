-- This touches temporary tables only, so it needs no lock.

DELIMITER $$

CREATE PROCEDURE lk_compute(in_steps BIGINT, OUT out_stage INT, OUT out_origin DECIMAL(21))
    SQL SECURITY INVOKER
    COMMENT 'Internal. From stage 0 of lk_words, compute the stage that is in_steps later.'
BEGIN
    DECLARE v_steps_left BIGINT DEFAULT in_steps;

    CALL lk_check_string_room();
    SET out_stage = 0, out_origin = -9223372036854775808;

    -- In a longer run, what HashLife remembers outweighs what it wastes.
    IF v_steps_left <= 4096 AND VERSION() NOT LIKE '%MariaDB%' THEN
        CALL lk_sweep(out_stage, v_steps_left);
    END IF;
    IF v_steps_left > 0 THEN
        CALL lk_hashlife(v_steps_left, out_stage, out_origin);
    END IF;
END $$

DELIMITER ;
