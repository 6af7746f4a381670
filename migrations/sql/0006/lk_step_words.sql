-- Life on 64-bit numbers, which every server has, for colonies of any spread.
-- lk_evolve explains the adding.

DELIMITER $$

CREATE PROCEDURE lk_step_words(in_stage INT, in_next_stage INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Compute the stage of lk_words that is one step after another.'
BEGIN
    INSERT INTO lk_next_words (stage, x, y, line, bits)
    WITH three AS (
        SELECT -1 AS n UNION ALL SELECT 0 UNION ALL SELECT 1
    ), gathered AS (
        -- A word goes to the rows above and below, and its outermost cells to the words beside.
        SELECT x + dx.n AS to_x, y + (line + dy.n + 64) DIV 64 - 1 AS to_y,
               (line + dy.n) & 63 AS to_line,
               BIT_OR(bits * (dx.n = 0 AND dy.n = -1)) AS n,
               BIT_OR(bits * (dx.n = 0 AND dy.n = 0)) AS here,
               BIT_OR(bits * (dx.n = 0 AND dy.n = 1)) AS s,
               BIT_OR(1 << (4 + 3 * dx.n + dy.n)) AS beside
        FROM lk_words
        STRAIGHT_JOIN three AS dx
            ON dx.n = 0 OR (dx.n = 1 AND bits & 1) OR (dx.n = -1 AND bits >> 63)
        STRAIGHT_JOIN three AS dy
        WHERE stage = in_stage
        GROUP BY to_x, to_y, to_line
    ), neighbours AS (
        SELECT to_x, to_y, to_line, n, here, s,
               (n >> 1) | (beside >> 6 << 63) AS nw, (n << 1) | (beside & 1) AS ne,
               (here >> 1) | (beside >> 7 << 63) AS w, (here << 1) | (beside >> 1 & 1) AS e,
               (s >> 1) | (beside >> 8 << 63) AS sw, (s << 1) | (beside >> 2 & 1) AS se
        FROM gathered
    ), sums AS (
        SELECT to_x, to_y, to_line, here,
               nw ^ n ^ ne AS north_ones, (nw & ne) | ((nw | ne) & n) AS north_twos,
               w ^ e AS side_ones, w & e AS side_twos,
               sw ^ s ^ se AS south_ones, (sw & se) | ((sw | se) & s) AS south_twos
        FROM neighbours
        LIMIT 9223372036854775807  -- so that these are computed once, and not at each use
    ), carried AS (
        SELECT sums.*, (north_ones & south_ones) | ((north_ones | south_ones) & side_ones) AS carry
        FROM sums
    )
    SELECT in_next_stage, to_x, to_y, to_line,
           (north_twos ^ south_twos ^ side_twos ^ carry)
           & ((north_twos | south_twos) ^ (side_twos | carry))
           & ((north_ones ^ south_ones ^ side_ones) | here) AS alive
    FROM carried
    HAVING alive > 0;

    -- MySQL lets no statement read and write the same temporary table.
    INSERT INTO lk_words SELECT * FROM lk_next_words WHERE stage = in_next_stage;
END $$

DELIMITER ;
