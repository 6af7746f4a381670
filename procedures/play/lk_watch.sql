-- Step n is stage -n of lk_words, which leaves the positive stages free for looking ahead.

DELIMITER $$

CREATE PROCEDURE lk_watch(
    in_first_step INT, in_max_steps BIGINT,
    OUT out_fate VARCHAR(10), OUT out_after BIGINT, OUT out_period BIGINT,
    OUT out_dx BIGINT, OUT out_dy BIGINT, OUT out_watched BIGINT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Take one step at a time until the fate shows, or else give NULL.'
BEGIN
    DECLARE v_step INT DEFAULT in_first_step;
    DECLARE v_next_look INT DEFAULT in_first_step + 256;
    DECLARE v_population, v_words BIGINT DEFAULT 0;
    -- Ten digits for each step, and dashes for those that were skipped.
    DECLARE v_populations LONGBLOB DEFAULT REPEAT('-', 10 * in_first_step);

    CREATE TEMPORARY TABLE lk_trail (
        step INT PRIMARY KEY,
        outline VARBINARY(80) NOT NULL,  -- population, width and height
        west DECIMAL(21), south DECIMAL(21),
        shape VARBINARY(33),
        KEY (outline, shape)
    ) ENGINE = InnoDB;

    watching: LOOP
        CALL lk_find_repeat(v_step, v_words, v_population, out_after, out_dx, out_dy);
        SET v_populations = CONCAT(v_populations, LPAD(v_population, 10, '0'));

        IF v_population = 0 THEN
            SET out_fate = 'dies', out_after = v_step;
        ELSEIF out_after IS NOT NULL THEN
            SET out_period = v_step - out_after;
            SET out_fate = CASE
                WHEN out_dx <> 0 OR out_dy <> 0 THEN 'spaceship'
                WHEN out_period = 1 THEN 'still'
                ELSE 'oscillator'
            END;
        ELSEIF v_step IN (v_next_look, in_max_steps) THEN
            CALL lk_find_settling(v_populations, in_max_steps, v_next_look, out_after, out_period);
            IF out_after IS NOT NULL THEN
                SET out_fate = 'settles', out_watched = v_step - out_after;
            END IF;
        END IF;

        IF out_fate IS NOT NULL OR v_step = in_max_steps THEN
            LEAVE watching;
        ELSEIF v_words > 10 * COALESCE(@lifekit_max_blocks, 2000000) OR v_step = 100000 THEN
            SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
                'Too large: no fate within 100,000 steps or the working space. Take fewer steps';
        END IF;
        CALL lk_step_words(-v_step, -v_step - 1);
        SET v_step = v_step + 1;
    END LOOP watching;
END $$

DELIMITER ;
