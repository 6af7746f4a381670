-- One statement, so the generation is stored whole or not at all.

DELIMITER $$

CREATE PROCEDURE lk_store(in_stage INT, in_origin DECIMAL(21), in_gen BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Write a stage of lk_words to cells, as generation in_gen.'
BEGIN
    DECLARE out_of_range CONDITION FOR SQLSTATE '22003';
    DECLARE truncated CONDITION FOR 1292;
    DECLARE EXIT HANDLER FOR out_of_range, truncated
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Edge of BIGINT: a cell would leave the plane. Take fewer steps or seed nearer (0, 0)';

    INSERT INTO cells (x, y, gen)
    WITH RECURSIVE peeled AS (
        -- Start each word at its first live cell, since the word itself may begin outside BIGINT.
        -- 64.0 makes it DECIMAL arithmetic, and DIV brings it back to the quicker integers.
        SELECT (in_origin + 64.0 * x + (64 - LENGTH(BIN(bits)))) DIV 1 AS first_x,
               (in_origin + 64.0 * y + line) DIV 1 AS cell_y,
               bits << (64 - LENGTH(BIN(bits))) AS live
        FROM lk_words
        WHERE stage = in_stage
        UNION ALL
        -- This clears the lowest bit, so there is one row for each live cell.
        SELECT first_x, cell_y, live & (live - 1) FROM peeled WHERE live & (live - 1)
    )
    SELECT first_x + (64 - BIT_COUNT(live ^ (live - 1))) AS cell_x, cell_y, in_gen
    FROM peeled
    ORDER BY cell_x, cell_y;  -- the order of the unique key, which is the quickest way into it

    IF ROW_COUNT() = 0 THEN
        INSERT INTO cells (x, y, gen) VALUES (NULL, NULL, in_gen);
    END IF;
END $$

DELIMITER ;
