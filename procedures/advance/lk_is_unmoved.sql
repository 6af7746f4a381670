-- Comparing generation numbers would not do: a board that is seeded again counts from 1 again.

DELIMITER $$

CREATE PROCEDURE lk_is_unmoved(in_gen BIGINT, OUT out_unmoved BOOLEAN)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Whether in_gen holds the very cells that lk_load_words read.'
BEGIN
    CALL lk_read_cells(in_gen, -1);

    SELECT COUNT(*) = 0 INTO out_unmoved
    FROM (
        SELECT 1 FROM lk_words WHERE stage IN (-1, 0) GROUP BY x, y, line, bits HAVING COUNT(*) = 1
    ) AS in_only_one;
END $$

DELIMITER ;
