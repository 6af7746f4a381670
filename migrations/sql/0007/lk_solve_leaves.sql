-- A quad of leaves is a block of 128 x 128 cells. The blocks are stacked into one bitmap and
-- stepped together; what they do to each other stays in their margins, which are thrown away.

DELIMITER $$

CREATE PROCEDURE lk_solve_leaves(in_quads BLOB, in_count INT, in_steps INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Compute the futures of some quads of leaves.'
main: BEGIN
    DECLARE v_west, v_east, v_blocks LONGBLOB;
    DECLARE v_leaf_columns BLOB DEFAULT REPEAT(UNHEX('FFFFFFFFFFFFFFFF0000000000000000'), 64);

    IF VERSION() LIKE '%MariaDB%' THEN
        CALL lk_solve_leaves_in_rows(in_quads, in_count, in_steps);
        LEAVE main;
    END IF;

    SELECT /*+ SET_VAR(group_concat_max_len = 131072) */
           GROUP_CONCAT(IF(n MOD 2 = 0, RPAD(content, 1024, 0x00), NULL) ORDER BY n SEPARATOR ''),
           GROUP_CONCAT(IF(n MOD 2 = 1, RPAD(content, 1024, 0x00), NULL) ORDER BY n SEPARATOR '')
    INTO v_west, v_east
    FROM lk_numbers
    STRAIGHT_JOIN lk_nodes ON id = SUBSTRING(in_quads, 1 + 16 * n, 16)
    WHERE n < 4 * in_count;

    -- Moving the eastern leaves by 8 bytes puts them in the unused half of each row.
    SET v_blocks = v_west | LEFT(CONCAT(REPEAT(0x00, 8), v_east), 2048 * in_count);

    -- Fill up to eight bands of whole blocks, which need no halos.
    SET v_blocks = CONCAT(v_blocks, REPEAT(REPEAT(0x00, 2048), -in_count & 7));
    CALL lk_weave(v_blocks);
    CALL lk_evolve(v_blocks, LENGTH(v_blocks) DIV 8, 16, in_steps);
    CALL lk_weave(v_blocks);
    -- Start at row 32, column 32 of the first block.
    SET v_blocks = SUBSTRING(v_blocks, 1 + 16 * 32 + 4);

    INSERT INTO lk_futures (quad, node, population)
    SELECT quad, IF(BIT_COUNT(leaf) = 0, '', UNHEX(LEFT(SHA2(leaf, 256), 32))), BIT_COUNT(leaf)
    FROM (
        SELECT SUBSTRING(in_quads, 1 + 64 * n, 64) AS quad,
               SUBSTRING(v_blocks, 1 + 2048 * n, 1024) & v_leaf_columns AS leaf
        FROM lk_numbers
        WHERE n < in_count
    ) AS centres;

    INSERT IGNORE INTO lk_nodes (id, content)
    SELECT node, SUBSTRING(v_blocks, 1 + 2048 * n, 1024) & v_leaf_columns
    FROM lk_numbers
    STRAIGHT_JOIN lk_futures ON quad = SUBSTRING(in_quads, 1 + 64 * n, 64)
    WHERE n < in_count AND population > 0;
END main $$

DELIMITER ;
