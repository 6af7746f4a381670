-- What Advance would find, without storing it, and without listing a large colony's cells.

DELIMITER $$

CREATE PROCEDURE Forecast(in_steps DECIMAL(65, 30), in_every DECIMAL(65, 30))
    SQL SECURITY DEFINER
    COMMENT 'Give the population every so many steps. Example: CALL Forecast(1000, 100)'
BEGIN
    DECLARE v_gen, v_every, v_steps, v_steps_at_stage BIGINT DEFAULT 0;
    DECLARE v_stage, v_next_stage INT DEFAULT 0;
    DECLARE v_origin DECIMAL(21) DEFAULT 0;
    DECLARE v_population DECIMAL(45);

    DECLARE EXIT HANDLER FOR SQLEXCEPTION
    BEGIN
        CALL lk_drop_workspace();
        RESIGNAL;
    END;

    CALL lk_check_whole(in_steps, 'n', 0);
    CALL lk_check_whole(in_every, 'every', 1);
    IF in_steps DIV in_every > 100000 THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Too large: that would be over 100,000 rows. Raise every, or take fewer steps';
    END IF;
    SET v_every = in_every;

    CALL lk_look_at_board(v_gen);
    CALL lk_check_room_for_steps(v_gen, in_steps);
    CREATE TEMPORARY TABLE lk_forecast (
        steps BIGINT PRIMARY KEY, population DECIMAL(45) NOT NULL
    ) ENGINE = InnoDB;

    WHILE v_steps <= in_steps - v_every DO
        SET v_steps = v_steps + v_every, v_next_stage = v_stage;
        CALL lk_project(v_steps - v_steps_at_stage, 200000, v_next_stage, v_origin, v_population);
        INSERT INTO lk_forecast VALUES (v_steps, v_population);

        -- Go on from here if the cells are at hand, else from the last stage where they were.
        IF v_next_stage IS NOT NULL THEN
            SET v_stage = v_next_stage, v_steps_at_stage = v_steps;
        END IF;
    END WHILE;

    SELECT v_gen + steps AS gen, population, steps FROM lk_forecast ORDER BY steps;
    CALL lk_drop_workspace();
END $$

DELIMITER ;
