-- Flipping the sign bit counts a coordinate from -2^63, so that >> and & round the right way.
-- INSERT ... SELECT reads the newest commits, however old the caller's snapshot is.

DELIMITER $$

CREATE PROCEDURE lk_read_cells(in_gen BIGINT, in_stage INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Pack a stored generation into lk_words.'
BEGIN
    INSERT INTO lk_words (stage, x, y, line, bits)
    SELECT in_stage, leaf_x, (cell_y ^ (1 << 63)) >> 6, cell_y & 63, bits
    FROM (
        SELECT (x ^ (1 << 63)) >> 6 AS leaf_x, y AS cell_y, BIT_OR((1 << 63) >> (x & 63)) AS bits
        FROM cells
        WHERE gen = in_gen AND x IS NOT NULL
        GROUP BY leaf_x, cell_y
    ) AS words;
END $$

DELIMITER ;
