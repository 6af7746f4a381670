-- Shapes are dear to hash, so only those with the same population, width and height are compared.

DELIMITER $$

CREATE PROCEDURE lk_find_repeat(
    in_step INT, INOUT io_words BIGINT,
    OUT out_population BIGINT, OUT out_earlier BIGINT, OUT out_dx BIGINT, OUT out_dy BIGINT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Add a step to lk_trail, and find an earlier one of the same shape.'
BEGIN
    DECLARE v_west, v_south DECIMAL(21);
    DECLARE v_outline VARBINARY(80);
    DECLARE v_shape VARBINARY(33);
    DECLARE v_alike, v_unhashed INT;

    SELECT io_words + COUNT(*), COALESCE(SUM(BIT_COUNT(bits)), 0), MIN(west), MIN(north),
           CONCAT_WS(' ', SUM(BIT_COUNT(bits)), MAX(east) - MIN(west), MAX(north) - MIN(north))
    INTO io_words, out_population, v_west, v_south, v_outline
    FROM (
        SELECT bits, 64.0 * y + line AS north,
               64.0 * x + (64 - LENGTH(BIN(bits))) AS west,
               64.0 * x + (64 - BIT_COUNT(bits ^ (bits - 1))) AS east
        FROM lk_words
        WHERE stage = -in_step
    ) AS words;

    SELECT MAX(step), MAX(IF(shape IS NULL, step, NULL)) INTO v_alike, v_unhashed
    FROM (SELECT step, shape FROM lk_trail WHERE outline = v_outline LIMIT 1) AS any_one;
    INSERT INTO lk_trail (step, outline, west, south) VALUES (in_step, v_outline, v_west, v_south);

    IF v_unhashed IS NOT NULL THEN
        CALL lk_hash_shape(v_unhashed, v_shape);
    END IF;
    IF v_alike IS NOT NULL THEN
        CALL lk_hash_shape(in_step, v_shape);
        SELECT MAX(step), MAX(v_west - west), MAX(v_south - south) INTO out_earlier, out_dx, out_dy
        FROM lk_trail
        WHERE outline = v_outline AND shape = v_shape AND step < in_step;
    END IF;
END $$

DELIMITER ;
