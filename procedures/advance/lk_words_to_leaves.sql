-- Each word is padded behind to a row of 128 bits, and in front with the empty rows before it.
-- LAG stands alone: inside COALESCE, MySQL 8.0 gets it wrong when the statement runs again.

DELIMITER $$

CREATE PROCEDURE lk_words_to_leaves(in_stage INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Turn a stage of lk_words into the same stage of lk_world.'
BEGIN
    INSERT INTO lk_leaves (stage, x, y, content)
    SELECT /*+ SET_VAR(group_concat_max_len = 1024) */
           in_stage, x, y,
           RPAD(GROUP_CONCAT(
               LPAD(UNHEX(CONCAT(HEX(bits), REPEAT('0', 16))),
                    16 * (line - COALESCE(previous, -1)), 0x00)
               ORDER BY line SEPARATOR ''
           ), 1024, 0x00)
    FROM (
        SELECT x, y, line, bits,
               LAG(line) OVER (PARTITION BY x, y ORDER BY line) AS previous
        FROM lk_words
        WHERE stage = in_stage
    ) AS spaced
    GROUP BY x, y;

    INSERT INTO lk_world (stage, x, y, node)
    SELECT in_stage, x, y, UNHEX(LEFT(SHA2(content, 256), 32))
    FROM lk_leaves
    WHERE stage = in_stage;

    INSERT IGNORE INTO lk_nodes (id, content)
    SELECT UNHEX(LEFT(SHA2(content, 256), 32)), content
    FROM lk_leaves
    WHERE stage = in_stage;
END $$

DELIMITER ;
