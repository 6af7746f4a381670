-- Life on a bitmap, by adding its shifted copies bit by bit, as a circuit would.
--
-- Each step drops the first and the last row, and spoils one more column on either side, whose
-- neighbours wrap round to another row. Callers leave a margin of in_steps cells for both.

DELIMITER $$

CREATE PROCEDURE lk_evolve(INOUT io_cells LONGBLOB, in_row_bytes INT, in_steps INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Step a bitmap. MySQL only: MariaDB would treat the strings as numbers.'
BEGIN
    DECLARE v_west, v_ones, v_twos, v_carry, v_bit1, v_bit2, v_bit4 LONGBLOB;
    DECLARE v_size INT DEFAULT LENGTH(io_cells);
    -- Three views of a bitmap, each a row apart: from its start, from v_mid and from v_north.
    DECLARE v_mid INT DEFAULT 1 + in_row_bytes;
    DECLARE v_north INT DEFAULT 1 + 2 * in_row_bytes;
    DECLARE v_last_size INT DEFAULT v_size - 2 * in_row_bytes * in_steps;

    WHILE v_size > v_last_size DO
        SET v_size = v_size - 2 * in_row_bytes;

        -- Each cell plus its west and east neighbours: a number from 0 to 3, in two bitmaps.
        SET v_west = io_cells >> 1;
        SET v_ones = v_west ^ io_cells ^ (io_cells << 1);
        SET v_twos = (v_west & io_cells) | ((v_west | io_cells) & ~v_ones);

        -- Add three rows of those, for the total of each 3 x 3 block. First the ones.
        SET v_bit1 = LEFT(v_ones, v_size)
            ^ SUBSTRING(v_ones, v_mid, v_size)
            ^ SUBSTRING(v_ones, v_north);
        SET v_carry = (LEFT(v_ones, v_size) & SUBSTRING(v_ones, v_north))
            | ((LEFT(v_ones, v_size) | SUBSTRING(v_ones, v_north)) & ~v_bit1);

        -- Then the three twos and the carry. Two or three of those four make a four.
        SET v_bit2 = LEFT(v_twos, v_size)
            ^ SUBSTRING(v_twos, v_mid, v_size)
            ^ SUBSTRING(v_twos, v_north)
            ^ v_carry;
        SET v_bit4 = (
            (LEFT(v_twos, v_size) & SUBSTRING(v_twos, v_north))
            ^ (SUBSTRING(v_twos, v_mid, v_size) & v_carry)
        ) | ((LEFT(v_twos, v_size) ^ SUBSTRING(v_twos, v_north)) & ~v_bit2);

        -- A total of 3 (011) gives life and 4 (100) keeps it. In both, bit 4 is the odd one out.
        SET io_cells = (v_bit1 | SUBSTRING(io_cells, v_mid, v_size))
            & (v_bit4 ^ v_bit1)
            & (v_bit4 ^ v_bit2);
    END WHILE;
END $$

DELIMITER ;
