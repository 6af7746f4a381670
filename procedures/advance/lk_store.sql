-- One statement, so the generation is stored whole or not at all.

DELIMITER $$

CREATE PROCEDURE lk_store(in_stage INT, in_origin DECIMAL(21), in_gen BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Write a stage of lk_words to cells, as generation in_gen.'
BEGIN
    DECLARE out_of_range CONDITION FOR SQLSTATE '22003';
    DECLARE EXIT HANDLER FOR out_of_range
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Edge of BIGINT: a cell would leave the plane. Take fewer steps or seed nearer (0, 0)';

    INSERT INTO cells (x, y, gen)
    -- bits & (bits - 1) clears the lowest bit, so this has one row for each live cell.
    WITH RECURSIVE peeled AS (
        SELECT x, y, line, bits FROM lk_words WHERE stage = in_stage
        UNION ALL
        SELECT x, y, line, bits & (bits - 1) FROM peeled WHERE bits & (bits - 1)
    )
    -- 64.0 makes it DECIMAL arithmetic, since a word may begin outside BIGINT.
    SELECT in_origin + 64.0 * x + (64 - BIT_COUNT(bits ^ (bits - 1))),
           in_origin + 64.0 * y + line,
           in_gen
    FROM peeled
    ORDER BY x, y;

    IF ROW_COUNT() = 0 THEN
        INSERT INTO cells (x, y, gen) VALUES (NULL, NULL, in_gen);
    END IF;
END $$

DELIMITER ;
