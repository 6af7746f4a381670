-- MariaDB has no bit operations on strings, so here a block is a row for each live cell. Unlike
-- MySQL, it lets one statement read and write the same temporary table.

DELIMITER $$

CREATE PROCEDURE lk_solve_leaves_in_rows(in_quads BLOB, in_count INT, in_steps INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. What lk_solve_leaves does, for MariaDB.'
BEGIN
    DECLARE v_leaf VARBINARY(1024);
    DECLARE v_node BINARY(16);
    DECLARE v_step, v_margin, v_block, v_population INT DEFAULT 0;

    -- A site is 65536 * block + 256 * y + x: one number is quicker to group by than three.
    CREATE TEMPORARY TABLE lk_sites (step INT, site INT, PRIMARY KEY (step, site)) ENGINE = InnoDB;

    INSERT INTO lk_sites (step, site)
    SELECT 0, 65536 * (leaf.n DIV 4)
              + 256 * (64 * (leaf.n DIV 2 MOD 2) + line.n) + 64 * (leaf.n MOD 2) + place.n
    FROM lk_numbers AS leaf
    STRAIGHT_JOIN lk_nodes ON id = SUBSTRING(in_quads, 1 + 16 * leaf.n, 16) AND content <> ''
    STRAIGHT_JOIN lk_numbers AS line
        ON line.n < 64 AND TRIM(0x00 FROM SUBSTRING(content, 1 + 16 * line.n, 8)) <> ''
    STRAIGHT_JOIN lk_numbers AS place
        ON place.n < 64
        AND ASCII(SUBSTRING(content, 1 + 16 * line.n + place.n DIV 8, 1)) & (128 >> (place.n MOD 8))
    WHERE leaf.n < 4 * in_count;

    WHILE v_step < in_steps DO
        -- Cells in the margin can no longer reach the centre.
        SET v_step = v_step + 1, v_margin = 31 - (in_steps - v_step);
        INSERT INTO lk_sites (step, site)
        SELECT v_step, site + distance AS next_site
        FROM lk_sites
        STRAIGHT_JOIN (
            -- DISTINCT, so that these are computed once and not for each cell.
            SELECT DISTINCT 256 * (n DIV 3 - 1) + n MOD 3 - 1 AS distance
            FROM lk_numbers
            WHERE n < 9
        ) AS near
        WHERE step = v_step - 1
          AND site MOD 256 BETWEEN v_margin AND 127 - v_margin
          AND site DIV 256 MOD 256 BETWEEN v_margin AND 127 - v_margin
        GROUP BY next_site
        -- A neighbour weighs 2 and the cell itself 1: two and alive is 5, three is 6 or 7.
        HAVING SUM(IF(distance = 0, 1, 2)) BETWEEN 5 AND 7
        ORDER BY NULL;
    END WHILE;

    WHILE v_block < in_count DO
        SELECT GROUP_CONCAT(RPAD(UNHEX(LPAD(HEX(bits), 16, '0')), 16, 0x00)
                            ORDER BY n SEPARATOR ''),
               SUM(BIT_COUNT(bits))
        INTO v_leaf, v_population
        FROM (
            SELECT n, BIT_OR((1 << 63) >> (site MOD 256 - 32)) AS bits
            FROM lk_numbers
            LEFT JOIN lk_sites
                ON step = in_steps AND site BETWEEN 65536 * v_block AND 65536 * v_block + 65535
                AND site DIV 256 MOD 256 = 32 + n AND site MOD 256 BETWEEN 32 AND 95
            WHERE n < 64
            GROUP BY n
        ) AS words;

        SET v_node = IF(v_population = 0, '', UNHEX(LEFT(SHA2(v_leaf, 256), 32)));
        INSERT INTO lk_futures (quad, node, population)
        VALUES (SUBSTRING(in_quads, 1 + 64 * v_block, 64), v_node, v_population);
        INSERT IGNORE INTO lk_nodes (id, content) VALUES (v_node, v_leaf);
        SET v_block = v_block + 1;
    END WHILE;

    DROP TEMPORARY TABLE lk_sites;
END $$

DELIMITER ;
