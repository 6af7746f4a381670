-- MySQL shifts a string far more slowly than it combines two, but cuts one for nothing. So cut
-- a bitmap into eight bands, and swap the number of a band with that of a bit within a byte. In the
-- woven bitmap, eighth c holds every eighth column from c on, and a byte's bits are the eight
-- bands. All of a cell's neighbours are then whole bytes away. Weaving again undoes it.

DELIMITER $$

CREATE PROCEDURE lk_weave(INOUT io_cells LONGBLOB)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Transpose each 8 x 8 bits, made of one byte from each eighth of a bitmap.'
BEGIN
    DECLARE v_eighth INT DEFAULT LENGTH(io_cells) DIV 8;
    DECLARE v_shift INT DEFAULT 4;
    DECLARE v_mask, v_front, v_back, v_swapped LONGBLOB;

    -- Each round swaps one binary digit of the two numbers, and shuffles the next to the front.
    WHILE v_shift > 0 DO
        -- REPEAT is quick only with a long piece.
        SET v_mask = REPEAT(CASE v_shift WHEN 4 THEN 0x0F WHEN 2 THEN 0x33 ELSE 0x55 END, 32);
        SET v_swapped = (LEFT(io_cells, 4 * v_eighth) ^ (RIGHT(io_cells, 4 * v_eighth) >> v_shift))
            & REPEAT(v_mask, v_eighth DIV 8);
        SET v_front = LEFT(io_cells, 4 * v_eighth) ^ v_swapped,
            v_back = RIGHT(io_cells, 4 * v_eighth) ^ (v_swapped << v_shift);
        SET io_cells = CONCAT(
            LEFT(v_front, v_eighth), LEFT(v_back, v_eighth),
            SUBSTRING(v_front, 1 + v_eighth, v_eighth), SUBSTRING(v_back, 1 + v_eighth, v_eighth),
            SUBSTRING(v_front, 1 + 2 * v_eighth, v_eighth),
            SUBSTRING(v_back, 1 + 2 * v_eighth, v_eighth),
            RIGHT(v_front, v_eighth), RIGHT(v_back, v_eighth)
        );
        SET v_shift = v_shift DIV 2;
    END WHILE;
END $$

DELIMITER ;
