DELIMITER $$

CREATE PROCEDURE lk_hash_shape(in_step INT, OUT out_shape VARBINARY(33))
    SQL SECURITY INVOKER
    COMMENT 'Internal. Note in lk_trail a hash of a step''s cells that ignores where they lie.'
BEGIN
    DECLARE v_west, v_south DECIMAL(21);
    DECLARE v_slide INT;

    SELECT west, south, (west MOD 64 + 64) MOD 64 INTO v_west, v_south, v_slide
    FROM lk_trail
    WHERE step = in_step;

    -- Slide every word west until the colony starts at a word's edge. Each lands in two.
    WITH slid AS (
        SELECT x - spill AS to_x, y, line,
               BIT_OR(IF(spill, bits >> (64 - v_slide), bits << v_slide)) AS bits
        FROM lk_words
        JOIN (SELECT 0 AS spill UNION ALL SELECT 1) AS halves
        WHERE stage = -in_step
        GROUP BY to_x, y, line
    ), hashed AS (
        SELECT SHA2(CONCAT_WS(
            ' ', to_x - (v_west - v_slide) DIV 64, 64.0 * y + line - v_south, bits
        ), 256) AS hash
        FROM slid
        WHERE bits > 0
    )
    SELECT CONCAT(HEX(BIT_XOR(CAST(CONV(LEFT(hash, 16), 16, 10) AS UNSIGNED))), ' ',
                  HEX(BIT_XOR(CAST(CONV(RIGHT(hash, 16), 16, 10) AS UNSIGNED))))
    INTO out_shape
    FROM hashed;

    UPDATE lk_trail SET shape = out_shape WHERE step = in_step;
END $$

DELIMITER ;
