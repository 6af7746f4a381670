-- Each of the eight bands carries eight rows of the band on either side: its halo, good for eight
-- steps. After those the halos are copied afresh, which needs a shift of those rows only.

DELIMITER $$

CREATE PROCEDURE lk_step_in_frame(
    INOUT io_cells LONGBLOB, in_row_bytes INT, INOUT io_line INT, INOUT io_steps_left BIGINT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Step a bitmap until a cell nears its edge. io_line follows its first row.'
BEGIN
    DECLARE v_margin INT DEFAULT LEAST(8 + io_steps_left, 32);  -- rows to grow into
    DECLARE v_rows INT
        DEFAULT GREATEST(8, (LENGTH(io_cells) DIV in_row_bytes + 2 * v_margin + 7) DIV 8);
    DECLARE v_core INT DEFAULT v_rows * in_row_bytes;
    DECLARE v_halo INT DEFAULT 8 * in_row_bytes;
    DECLARE v_band INT DEFAULT v_core + 2 * v_halo;
    DECLARE v_blank_row LONGBLOB DEFAULT REPEAT(0x00, in_row_bytes);
    DECLARE v_not_first LONGBLOB DEFAULT REPEAT(0x7F, v_halo);
    DECLARE v_not_last LONGBLOB DEFAULT REPEAT(0xFE, v_halo);
    DECLARE v_woven, v_edge, v_nothing, v_next LONGBLOB DEFAULT '';
    DECLARE v_at INT DEFAULT 0;

    SET io_cells = CONCAT(REPEAT(v_blank_row, 8 + v_margin), io_cells, REPEAT(v_blank_row, 96));
    WHILE v_at < 8 * v_core DO
        SET v_woven = CONCAT(v_woven, SUBSTRING(io_cells, 1 + v_at, v_band)), v_at = v_at + v_core;
    END WHILE;
    CALL lk_weave(v_woven);

    -- Eight cells deep: the first band's south, the last one's north, and both ends of a row.
    SET v_edge = RPAD(CONCAT(REPEAT(v_blank_row, 8), ~v_not_first), v_band, v_blank_row)
        | LPAD(CONCAT(~v_not_last, REPEAT(v_blank_row, 8)), v_band, v_blank_row)
        | REPEAT(CONCAT(0xFF, SUBSTRING(v_blank_row, 3), 0xFF), v_rows + 16);
    SET v_edge = REPEAT(v_edge, 8), v_nothing = v_edge ^ v_edge;

    REPEAT
        CALL lk_evolve(v_woven, v_band, in_row_bytes, LEAST(io_steps_left, 8));
        SET io_steps_left = GREATEST(io_steps_left - 8, 0), v_next = '', v_at = 1;
        WHILE v_at < 8 * v_band DO
            SET v_next = CONCAT(
                v_next,
                (SUBSTRING(v_woven, v_at + v_core, v_halo) >> 1) & v_not_first,
                SUBSTRING(v_woven, v_at + v_halo, v_core),
                (SUBSTRING(v_woven, v_at + v_halo, v_halo) << 1) & v_not_last
            ), v_at = v_at + v_band;
        END WHILE;
        SET v_woven = v_next;
    UNTIL io_steps_left = 0 OR (v_woven & v_edge) <> v_nothing END REPEAT;

    CALL lk_weave(v_woven);
    SET io_cells = '', v_at = 1;
    WHILE v_at < 8 * v_band DO
        SET io_cells = CONCAT(io_cells, SUBSTRING(v_woven, v_at + v_halo, v_core)),
            v_at = v_at + v_band;
    END WHILE;

    SET io_cells = TRIM(LEADING v_blank_row FROM io_cells),
        io_line = io_line - v_margin + (8 * v_core - LENGTH(io_cells)) DIV in_row_bytes,
        io_cells = TRIM(TRAILING v_blank_row FROM io_cells);
END $$

DELIMITER ;
