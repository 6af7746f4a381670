-- Empty nodes are dropped on the way down, so the work follows the cells and not the area.

DELIMITER $$

CREATE PROCEDURE lk_split_world(in_level INT, INOUT io_stage INT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Split the world down to leaves, and each distinct one into lk_leaf_words.'
BEGIN
    DECLARE v_leaf_stage INT DEFAULT io_stage + in_level;
    DECLARE v_empty BINARY(16) DEFAULT '';
    DECLARE v_empty_word BINARY(8) DEFAULT '';

    WHILE io_stage < v_leaf_stage DO
        INSERT INTO lk_quads (stage, x, y, quad)
        SELECT stage, x, y, content
        FROM lk_world
        STRAIGHT_JOIN lk_nodes ON id = node
        WHERE stage = io_stage;

        INSERT INTO lk_world (stage, x, y, node)
        SELECT stage + 1, 2 * x + corner.n MOD 2, 2 * y + corner.n DIV 2,
               SUBSTRING(quad, 1 + 16 * corner.n, 16)
        FROM lk_quads
        STRAIGHT_JOIN lk_numbers AS corner ON corner.n < 4
        WHERE stage = io_stage AND SUBSTRING(quad, 1 + 16 * corner.n, 16) <> v_empty;

        SET io_stage = io_stage + 1;
    END WHILE;

    INSERT IGNORE INTO lk_leaf_words (node, line, bits)
    SELECT node, line.n, CONV(HEX(SUBSTRING(content, 1 + 16 * line.n, 8)), 16, 10)
    FROM (SELECT DISTINCT node FROM lk_world WHERE stage = io_stage) AS leaves
    STRAIGHT_JOIN lk_nodes ON id = node
    STRAIGHT_JOIN lk_numbers AS line ON line.n < 64
    WHERE SUBSTRING(content, 1 + 16 * line.n, 8) <> v_empty_word;
END $$

DELIMITER ;
