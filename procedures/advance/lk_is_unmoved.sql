-- Comparing generation numbers would not do: a board that is seeded again counts from 1 again.
-- This is the first plain read of a new transaction, so its snapshot follows the lock.

DELIMITER $$

CREATE PROCEDURE lk_is_unmoved(in_gen BIGINT, OUT out_unmoved BOOLEAN)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Whether in_gen holds the very cells that lk_load_words read.'
BEGIN
    DECLARE v_words_read BIGINT DEFAULT (SELECT COUNT(*) FROM lk_words WHERE stage = 0);

    SELECT COUNT(*) = v_words_read AND COUNT(lk_words.bits) = v_words_read INTO out_unmoved
    FROM (
        SELECT (x ^ (1 << 63)) >> 6 AS leaf_x, y AS cell_y, BIT_OR((1 << 63) >> (x & 63)) AS bits
        FROM cells
        WHERE gen = in_gen AND x IS NOT NULL
        GROUP BY leaf_x, cell_y
    ) AS now
    LEFT JOIN lk_words
        ON (stage, x, y, line, lk_words.bits)
         = (0, leaf_x, (cell_y ^ (1 << 63)) >> 6, cell_y & 63, now.bits);
END $$

DELIMITER ;
