-- A quad of leaves is a block of 128 x 128 cells. Up to 48 blocks are stacked into one bitmap and
-- stepped together; what they do to each other stays in their margins, which are thrown away.

DELIMITER $$

CREATE PROCEDURE lk_solve_leaves(in_batch INT, in_steps INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Compute the futures of a batch of quads of leaves.'
BEGIN
    DECLARE v_quads, v_west, v_east, v_blocks LONGBLOB;
    DECLARE v_count INT;
    DECLARE v_done_up_to BINARY(64) DEFAULT '';
    DECLARE v_leaf_columns BLOB DEFAULT REPEAT(UNHEX('FFFFFFFFFFFFFFFF0000000000000000'), 64);

    paging: REPEAT
        SELECT /*+ SET_VAR(group_concat_max_len = 131072) */
               COUNT(*) DIV 4,
               GROUP_CONCAT(IF(corner.n = 0, quad, NULL) ORDER BY quad SEPARATOR ''),
               GROUP_CONCAT(IF(corner.n IN (0, 2), RPAD(content, 1024, 0x00), NULL)
                            ORDER BY quad, corner.n SEPARATOR ''),
               GROUP_CONCAT(IF(corner.n IN (1, 3), RPAD(content, 1024, 0x00), NULL)
                            ORDER BY quad, corner.n SEPARATOR '')
        INTO v_count, v_quads, v_west, v_east
        FROM (
            SELECT quad FROM lk_wanted
            WHERE batch = in_batch AND quad > v_done_up_to
            ORDER BY quad LIMIT 48
        ) AS page
        STRAIGHT_JOIN lk_numbers AS corner ON corner.n < 4
        STRAIGHT_JOIN lk_nodes ON id = SUBSTRING(quad, 1 + 16 * corner.n, 16);

        IF v_count = 0 THEN
            LEAVE paging;
        END IF;
        SET v_done_up_to = RIGHT(v_quads, 64);

        -- Moving the eastern leaves by 8 bytes puts them in the unused half of each row.
        SET v_blocks = v_west | LEFT(CONCAT(REPEAT(0x00, 8), v_east), 2048 * v_count);

        -- Fill up to eight bands of whole blocks, which need no halos.
        SET v_blocks = CONCAT(v_blocks, REPEAT(REPEAT(0x00, 2048), -v_count & 7));
        CALL lk_weave(v_blocks);
        CALL lk_evolve(v_blocks, LENGTH(v_blocks) DIV 8, 16, in_steps);
        CALL lk_weave(v_blocks);
        -- Start at row 32, column 32 of the first block.
        SET v_blocks = SUBSTRING(v_blocks, 1 + 16 * 32 + 4);

        INSERT INTO lk_futures (quad, node, population)
        SELECT quad, IF(BIT_COUNT(leaf) = 0, '', UNHEX(LEFT(SHA2(leaf, 256), 32))), BIT_COUNT(leaf)
        FROM (
            SELECT SUBSTRING(v_quads, 1 + 64 * n, 64) AS quad,
                   SUBSTRING(v_blocks, 1 + 2048 * n, 1024) & v_leaf_columns AS leaf
            FROM lk_numbers
            WHERE n < v_count
        ) AS centres;

        INSERT IGNORE INTO lk_nodes (id, content)
        SELECT node, SUBSTRING(v_blocks, 1 + 2048 * n, 1024) & v_leaf_columns
        FROM lk_numbers
        STRAIGHT_JOIN lk_futures ON quad = SUBSTRING(v_quads, 1 + 64 * n, 64)
        WHERE n < v_count AND population > 0;
    UNTIL v_count < 48 END REPEAT paging;
END $$

DELIMITER ;
