-- A result of more than in_most_cells may be only counted. io_stage is then NULL.

DELIMITER $$

CREATE PROCEDURE lk_project(
    in_steps BIGINT, in_most_cells DECIMAL(65),
    INOUT io_stage INT, INOUT io_origin DECIMAL(21), OUT out_population DECIMAL(45)
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Compute a later stage of lk_words, from which one can go on.'
BEGIN
    DECLARE v_origin DECIMAL(21) DEFAULT io_origin;
    DECLARE v_level INT;

    CALL lk_travel(in_steps, io_stage, v_origin, v_level, out_population);

    IF v_level IS NULL THEN
        SET io_origin = v_origin;
    ELSEIF out_population <= in_most_cells THEN
        CALL lk_world_to_words(v_level, io_stage);
        SET io_origin = v_origin;
    ELSE
        SET io_stage = NULL;
    END IF;
END $$

DELIMITER ;
