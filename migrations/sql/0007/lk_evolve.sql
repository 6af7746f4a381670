-- Life on a woven bitmap (see lk_weave), by adding offset copies bit by bit, as a circuit would.
--
-- Each step spoils one more cell on all four sides of each band, whose neighbours wrap round to
-- somewhere else. Callers leave a margin of in_steps cells for that.

DELIMITER $$

CREATE PROCEDURE lk_evolve(
    INOUT io_cells LONGBLOB, in_band_bytes INT, in_row_bytes INT, in_steps INT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Step a woven bitmap. MySQL only: MariaDB would treat the strings as numbers.'
BEGIN
    DECLARE v_ring, v_side_ones, v_side_twos, v_ones, v_twos, v_carry LONGBLOB;
    DECLARE v_size INT DEFAULT 8 * in_band_bytes;
    DECLARE v_tall INT DEFAULT v_size + 2 * in_row_bytes;  -- with a row to spare at either end
    DECLARE v_overhang INT DEFAULT in_band_bytes + in_row_bytes;
    -- Where the copies start: three columns apart in the ring, and three rows apart in a sum.
    DECLARE v_here INT DEFAULT 1 + in_band_bytes;
    DECLARE v_mid INT DEFAULT 1 + in_row_bytes;

    WHILE in_steps > 0 DO
        -- West of the first eighth lies the last, a byte earlier, and so the other way round.
        SET v_ring = CONCAT(
            SUBSTRING(io_cells, v_size - v_overhang, v_overhang),
            io_cells,
            SUBSTRING(io_cells, 2, v_overhang)
        );

        -- West plus east, and that plus the cell itself: numbers from 0 to 3, in two bitmaps.
        SET v_side_ones = LEFT(v_ring, v_tall) ^ RIGHT(v_ring, v_tall);
        SET v_side_twos = LEFT(v_ring, v_tall) & RIGHT(v_ring, v_tall);
        SET v_ones = v_side_ones ^ SUBSTRING(v_ring, v_here, v_tall);
        SET v_twos = (v_side_ones & SUBSTRING(v_ring, v_here, v_tall)) | v_side_twos;

        -- The neighbours are the row to the south, the row to the north, and the two sides.
        SET v_carry = (LEFT(v_ones, v_size) & RIGHT(v_ones, v_size)) | (
            (LEFT(v_ones, v_size) | RIGHT(v_ones, v_size)) & SUBSTRING(v_side_ones, v_mid, v_size)
        );

        -- Two or three of them means exactly one of the four twos: an odd number, and not three.
        -- Two neighbours are enough if the cell lives.
        SET io_cells = (
            LEFT(v_twos, v_size) ^ RIGHT(v_twos, v_size)
            ^ SUBSTRING(v_side_twos, v_mid, v_size) ^ v_carry
        ) & (
            (LEFT(v_twos, v_size) | RIGHT(v_twos, v_size))
            ^ (SUBSTRING(v_side_twos, v_mid, v_size) | v_carry)
        ) & (
            (LEFT(v_ones, v_size) ^ RIGHT(v_ones, v_size) ^ SUBSTRING(v_side_ones, v_mid, v_size))
            | io_cells
        );

        SET in_steps = in_steps - 1;
    END WHILE;
END $$

DELIMITER ;
