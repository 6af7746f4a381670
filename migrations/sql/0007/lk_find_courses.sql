-- Each distinct shape gets a leaf to itself, from line 16 and 28 bits from its east side.

DELIMITER $$

CREATE PROCEDURE lk_find_courses()
    SQL SECURITY INVOKER
    COMMENT 'Internal. Step each shape of lk_islands four times, and see whether it only moves.'
BEGIN
    DECLARE v_stage, v_first INT;

    INSERT INTO lk_shapes (shape, n)
    SELECT shape, ROW_NUMBER() OVER (ORDER BY shape) FROM lk_islands GROUP BY shape;

    CALL lk_new_stage(v_first);
    INSERT INTO lk_words (stage, x, y, line, bits)
    WITH RECURSIVE eight AS (SELECT 0 AS line UNION ALL SELECT line + 1 FROM eight WHERE line < 7)
    SELECT v_first, n, 0, 16 + line, (shape >> 8 * line & 255) << 28
    FROM lk_shapes
    JOIN eight ON shape >> 8 * line & 255;

    SET v_stage = v_first;
    WHILE v_stage < v_first + 4 DO
        CALL lk_step_words(v_stage, v_stage + 1);
        SET v_stage = v_stage + 1;
    END WHILE;

    -- Nothing moves by more than two cells in four steps. Try moving each back.
    INSERT INTO lk_moves (n, dx, dy, shape)
    WITH RECURSIVE moves AS (SELECT 0 AS m UNION ALL SELECT m + 1 FROM moves WHERE m < 24)
    SELECT x, m MOD 5 - 2, m DIV 5 - 2,
           BIT_OR((bits >> (30 - m MOD 5) & 255) << 8 * ((line - 14 - m DIV 5) & 63)) AS moved_back
    FROM lk_words
    JOIN moves
    WHERE stage = v_stage
    GROUP BY x, m
    HAVING BIT_COUNT(moved_back) = SUM(BIT_COUNT(bits));
END $$

DELIMITER ;
