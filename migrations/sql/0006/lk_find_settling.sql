-- A colony that sends gliders off never repeats its shape, but its population does.

DELIMITER $$

CREATE PROCEDURE lk_find_settling(
    in_populations LONGBLOB, in_max_steps BIGINT, INOUT io_next_look INT,
    OUT out_after BIGINT, OUT out_period BIGINT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Since when the population has repeated, if it has for 256 steps.'
main: BEGIN
    DECLARE v_step INT DEFAULT LENGTH(in_populations) DIV 10 - 1;
    DECLARE v_period INT DEFAULT 1;
    DECLARE v_after, v_stage INT DEFAULT -v_step;
    DECLARE v_origin DECIMAL(21) DEFAULT 0;
    DECLARE v_population DECIMAL(45);

    SET io_next_look = v_step + 32;
    WHILE RIGHT(in_populations, 2560) <> SUBSTRING(in_populations, -2560 - 10 * v_period, 2560) DO
        IF v_period = 64 THEN
            LEAVE main;
        END IF;
        SET v_period = v_period + 1;
    END WHILE;

    -- Ships on their way to a collision look settled too. So jump to the end, and look again.
    CALL lk_project(
        (in_max_steps - v_step) DIV v_period * v_period, 0, v_stage, v_origin, v_population
    );
    IF v_population <> CAST(RIGHT(in_populations, 10) AS UNSIGNED) THEN
        SET io_next_look = 2 * v_step;
        LEAVE main;
    END IF;

    SET v_after = v_step - 255 - v_period;
    WHILE v_after > 0 AND SUBSTRING(in_populations, 10 * v_after - 9, 10)
                        = SUBSTRING(in_populations, 10 * (v_after + v_period) - 9, 10) DO
        SET v_after = v_after - 1;
    END WHILE;
    SET out_after = v_after, out_period = v_period;
END main $$

DELIMITER ;
