-- The empty node has no content, hence the padding.

DELIMITER $$

CREATE PROCEDURE lk_open_grids(in_batch INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Spell each wanted quad out as 4 x 4 nodes of the level below.'
BEGIN
    INSERT INTO lk_grids (batch, quad, grid)
    SELECT /*+ SET_VAR(group_concat_max_len = 1024) */ batch, quad, (
        SELECT GROUP_CONCAT(RPAD(SUBSTRING(content, half, 32), 32, 0x00)
                            ORDER BY place SEPARATOR '')
        FROM lk_pieces
        STRAIGHT_JOIN lk_nodes ON id = SUBSTRING(quad, corner, 16)
    )
    FROM lk_wanted
    WHERE batch = in_batch;
END $$

DELIMITER ;
