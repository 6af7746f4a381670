-- Either way it is one statement, so the generation is stored whole or not at all. Its rows come
-- in the order of the unique key, which is the quickest way into it.

DELIMITER $$

CREATE PROCEDURE lk_store(in_stage INT, in_origin DECIMAL(21), in_as_leaves BOOLEAN, in_gen BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Write the result of lk_compute to cells, as generation in_gen.'
BEGIN
    DECLARE v_edge DECIMAL(21) DEFAULT -9223372036854775808;
    DECLARE out_of_range CONDITION FOR SQLSTATE '22003';
    DECLARE truncated CONDITION FOR 1292;
    DECLARE EXIT HANDLER FOR out_of_range, truncated
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Edge of BIGINT: a cell would leave the plane. Take fewer steps or seed nearer (0, 0)';

    IF NOT in_as_leaves THEN
        INSERT INTO cells (x, y, gen)
        WITH RECURSIVE peeled AS (
            -- Start each word at its first live cell, since the word may begin outside BIGINT.
            -- 64.0 makes it DECIMAL arithmetic, and DIV brings it back to the quicker integers.
            SELECT (in_origin + 64.0 * x + (64 - LENGTH(BIN(bits)))) DIV 1 AS first_x,
                   (in_origin + 64.0 * y + line) DIV 1 AS cell_y,
                   bits << (64 - LENGTH(BIN(bits))) AS live
            FROM lk_words
            WHERE stage = in_stage
            UNION ALL
            -- This clears the lowest bit, so there is one row for each live cell.
            SELECT first_x, cell_y, live & (live - 1) FROM peeled WHERE live & (live - 1)
        )
        SELECT first_x + (64 - BIT_COUNT(live ^ (live - 1))) AS cell_x, cell_y, in_gen
        FROM peeled
        ORDER BY cell_x, cell_y;
    ELSE
        -- The same, but each distinct leaf is peeled once, and then copied to all its places.
        INSERT INTO cells (x, y, gen)
        WITH RECURSIVE peeled AS (
            SELECT node, line, bits AS live FROM lk_leaf_words
            UNION ALL
            SELECT node, line, live & (live - 1) FROM peeled WHERE live & (live - 1)
        ), places AS (
            -- A leaf may begin outside BIGINT. Then count from the edge, and back by the excess.
            SELECT node, GREATEST(west, v_edge) DIV 1 AS west, LEAST(west - v_edge, 0) DIV 1 AS dx,
                   GREATEST(south, v_edge) DIV 1 AS south, LEAST(south - v_edge, 0) DIV 1 AS dy
            FROM (
                SELECT node, in_origin + 64.0 * x AS west, in_origin + 64.0 * y AS south
                FROM lk_world
                WHERE stage = in_stage
            ) AS corners
            LIMIT 9223372036854775807  -- so that these are computed once, and not at each use
        )
        SELECT west + (dx + 64 - BIT_COUNT(live ^ (live - 1))) AS cell_x,
               south + (dy + line) AS cell_y, in_gen
        FROM peeled
        STRAIGHT_JOIN places ON places.node = peeled.node
        ORDER BY cell_x, cell_y;
    END IF;

    IF ROW_COUNT() = 0 THEN
        INSERT INTO cells (x, y, gen) VALUES (NULL, NULL, in_gen);
    END IF;
END $$

DELIMITER ;
