-- MariaDB has no bit operations on strings, so here a block is a row for each live cell. Unlike
-- MySQL, it lets one statement read and write the same temporary table.

DELIMITER $$

CREATE PROCEDURE lk_solve_leaves_in_rows(in_quads BLOB, in_count INT, in_steps INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. What lk_solve_leaves does, for MariaDB.'
BEGIN
    DECLARE v_quad BINARY(64);
    DECLARE v_leaf VARBINARY(1024);
    DECLARE v_node BINARY(16);
    DECLARE v_step, v_population INT;

    WHILE in_count > 0 DO
        SET in_count = in_count - 1, v_quad = SUBSTRING(in_quads, 1 + 64 * in_count, 64);

        CREATE TEMPORARY TABLE lk_sites (
            step INT, y INT, x INT, PRIMARY KEY (step, y, x)
        ) ENGINE = InnoDB;

        INSERT INTO lk_sites (step, y, x)
        SELECT 0, 64 * (corner.n DIV 2) + line.n, 64 * (corner.n MOD 2) + place.n
        FROM lk_numbers AS corner
        STRAIGHT_JOIN lk_nodes ON id = SUBSTRING(v_quad, 1 + 16 * corner.n, 16)
        STRAIGHT_JOIN lk_numbers AS line
            ON line.n < 64 AND TRIM(0x00 FROM SUBSTRING(content, 1 + 16 * line.n, 8)) <> ''
        STRAIGHT_JOIN lk_numbers AS place
            ON place.n < 64
            AND ASCII(SUBSTRING(content, 1 + 16 * line.n + place.n DIV 8, 1))
                & (128 >> (place.n MOD 8))
        WHERE corner.n < 4;

        SET v_step = 0;
        WHILE v_step < in_steps DO
            SET v_step = v_step + 1;
            INSERT INTO lk_sites (step, y, x)
            SELECT v_step, y + near.n DIV 3 - 1 AS next_y, x + near.n MOD 3 - 1 AS next_x
            FROM lk_sites
            STRAIGHT_JOIN lk_numbers AS near ON near.n < 9
            -- Cells further out can no longer reach the centre.
            WHERE step = v_step - 1
              AND LEAST(x, y, 127 - x, 127 - y) >= 31 - (in_steps - v_step)
            GROUP BY next_y, next_x
            -- A neighbour weighs 2 and the cell itself 1: two and alive is 5, three is 6 or 7.
            HAVING SUM(IF(near.n = 4, 1, 2)) BETWEEN 5 AND 7;
        END WHILE;

        SELECT GROUP_CONCAT(RPAD(UNHEX(LPAD(HEX(bits), 16, '0')), 16, 0x00)
                            ORDER BY n SEPARATOR ''),
               SUM(BIT_COUNT(bits))
        INTO v_leaf, v_population
        FROM (
            SELECT n, BIT_OR((1 << 63) >> (x - 32)) AS bits
            FROM lk_numbers
            LEFT JOIN lk_sites ON step = in_steps AND y = 32 + n AND x BETWEEN 32 AND 95
            WHERE n < 64
            GROUP BY n
        ) AS words;

        SET v_node = IF(v_population = 0, '', UNHEX(LEFT(SHA2(v_leaf, 256), 32)));
        INSERT INTO lk_futures (quad, node, population) VALUES (v_quad, v_node, v_population);
        INSERT IGNORE INTO lk_nodes (id, content) VALUES (v_node, v_leaf);

        DROP TEMPORARY TABLE lk_sites;
    END WHILE;
END $$

DELIMITER ;
