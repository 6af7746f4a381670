-- Each node gives its south and its north half, and a row of a grid is two halves side by side.
-- The empty node has no content, hence the padding.

DELIMITER $$

CREATE PROCEDURE lk_open_grids(in_quads BLOB, OUT out_grids BLOB)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Spell each quad out as 4 x 4 nodes of the level below.'
BEGIN
    SELECT /*+ SET_VAR(group_concat_max_len = 65535) */
           GROUP_CONCAT(RPAD(SUBSTRING(content, 1 + 32 * (n MOD 2), 32), 32, 0x00)
                        ORDER BY n DIV 4, n MOD 2, n SEPARATOR '')
    INTO out_grids
    FROM lk_numbers
    STRAIGHT_JOIN lk_nodes ON id = SUBSTRING(in_quads, 1 + 16 * (n DIV 2), 16)
    WHERE n < LENGTH(in_quads) DIV 8;
END $$

DELIMITER ;
