-- Watching every step is slow. So jump 120 at a time, which the common periods divide, until the
-- population stands still, and go back a little. MariaDB would gain nothing by it.

DELIMITER $$

CREATE PROCEDURE lk_skip_turmoil(in_max_steps BIGINT, OUT out_step INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Guess a step shortly before the fate shows, and make it stage -step.'
main: BEGIN
    DECLARE v_jumps, v_stage INT DEFAULT 0;
    DECLARE v_stages JSON DEFAULT '[0]';
    DECLARE v_origin DECIMAL(21);
    DECLARE v_population, v_one_before, v_two_before DECIMAL(45);

    SET out_step = 0;
    REPEAT
        IF 120 * (v_jumps + 1) > LEAST(in_max_steps, 100000) OR VERSION() LIKE '%MariaDB%' THEN
            LEAVE main;
        END IF;
        SET v_two_before = v_one_before, v_one_before = v_population, v_origin = 0;
        CALL lk_project(120, 1000000, v_stage, v_origin, v_population);
        IF v_stage IS NULL THEN
            LEAVE main;
        END IF;
        SET v_stages = JSON_ARRAY_APPEND(v_stages, '$', v_stage), v_jumps = v_jumps + 1;
    UNTIL v_population = v_one_before AND v_population = v_two_before END REPEAT;

    IF v_jumps > 3 THEN
        SET out_step = 120 * (v_jumps - 3) + 1;
        CALL lk_step_words(JSON_EXTRACT(v_stages, CONCAT('$[', v_jumps - 3, ']')), -out_step);
    END IF;
END main $$

DELIMITER ;
