-- JSON_TABLE over an array of zeros is a quick way to count from 1.

DELIMITER $$

CREATE PROCEDURE lk_widen_bitmap(
    INOUT io_cells LONGBLOB, INOUT io_columns INT, in_west INT, in_east INT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Add empty words at the west and east end of every row.'
BEGIN
    DECLARE v_row_bytes INT DEFAULT 8 * io_columns;
    DECLARE v_rows INT DEFAULT LENGTH(io_cells) DIV v_row_bytes;
    DECLARE v_zeros LONGTEXT DEFAULT CONCAT('[0', REPEAT(',0', v_rows - 1), ']');

    SELECT /*+ SET_VAR(group_concat_max_len = 8000000) */
           GROUP_CONCAT(
               REPEAT(0x00, 8 * in_west),
               SUBSTRING(io_cells, 1 + v_row_bytes * (n - 1), v_row_bytes),
               REPEAT(0x00, 8 * in_east)
               ORDER BY n SEPARATOR ''
           )
    INTO io_cells
    FROM JSON_TABLE(v_zeros, '$[*]' COLUMNS (n FOR ORDINALITY)) AS counting;

    SET io_columns = in_west + io_columns + in_east;
END $$

DELIMITER ;
