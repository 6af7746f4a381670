-- The first row is in_line lines north of the start of in_south, or south of it if negative.

DELIMITER $$

CREATE PROCEDURE lk_bitmap_to_words(
    in_cells LONGBLOB, in_west BIGINT, in_south BIGINT, in_line INT, in_columns INT, in_stage INT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Cut a bitmap into a stage of lk_words.'
BEGIN
    DECLARE v_empty_word BINARY(8) DEFAULT '';
    DECLARE v_zeros LONGTEXT DEFAULT CONCAT('[0', REPEAT(',0', LENGTH(in_cells) DIV 8 - 1), ']');

    INSERT INTO lk_words (stage, x, y, line, bits)
    SELECT in_stage, in_west + place MOD in_columns,
           in_south + CAST(FLOOR((in_line + place DIV in_columns) / 64e0) AS SIGNED),
           (in_line + place DIV in_columns) & 63,
           CONV(HEX(SUBSTRING(in_cells, 1 + 8 * place, 8)), 16, 10)
    FROM (
        SELECT CAST(n AS SIGNED) - 1 AS place
        FROM JSON_TABLE(v_zeros, '$[*]' COLUMNS (n FOR ORDINALITY)) AS counting
    ) AS places
    WHERE SUBSTRING(in_cells, 1 + 8 * place, 8) > v_empty_word;
END $$

DELIMITER ;
