DELIMITER $$

CREATE PROCEDURE lk_end_turn(INOUT io_gen BIGINT)
    SQL SECURITY DEFINER
    COMMENT 'Internal. After NextGen has run on io_gen, record a death, and count io_gen on.'
BEGIN
    IF io_gen = (SELECT MAX(gen) FROM cells) THEN
        -- Players may call this, so see the death first-hand instead of taking their word.
        CALL lk_begin_turn(io_gen);
        CALL NextGen();
        IF NOT EXISTS (SELECT 1 FROM cells WHERE gen > io_gen) THEN
            INSERT INTO cells (x, y, gen) VALUES (NULL, NULL, io_gen + 1);
        END IF;
    END IF;
    SET io_gen = io_gen + 1;
END $$

DELIMITER ;
