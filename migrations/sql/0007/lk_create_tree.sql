-- A node is a square of the plane, 64 * 2^level cells wide. Its id is 16 bytes of the SHA-256 of
-- its content, except that the empty node of every level has the id of all zeros. A quad is the
-- ids of 2 x 2 nodes, and a grid those of a larger square, in rows from south to north.

DELIMITER $$

CREATE PROCEDURE lk_create_tree()
    SQL SECURITY INVOKER
    COMMENT 'Internal. Create the temporary tables of HashLife.'
BEGIN
    CALL lk_drop_tree();

    -- Above level 0 the content is a quad. A leaf holds 64 rows of 128 bits and uses the first
    -- 64 of each, so that two leaves can be laid side by side with one OR.
    CREATE TEMPORARY TABLE lk_nodes (
        id BINARY(16) PRIMARY KEY, content VARBINARY(1024) NOT NULL
    ) ENGINE = InnoDB;
    INSERT INTO lk_nodes VALUES ('', '');  -- BINARY pads with zeros

    -- The node at the centre of a quad, half a node's width in generations later.
    CREATE TEMPORARY TABLE lk_futures (
        quad BINARY(64) PRIMARY KEY, node BINARY(16) NOT NULL, population DECIMAL(45) NOT NULL
    ) ENGINE = InnoDB;
    INSERT INTO lk_futures VALUES ('', '', 0);

    -- Quads whose futures are not yet known, and two stations on the way to knowing them.
    CREATE TEMPORARY TABLE lk_wanted (
        batch INT, quad BINARY(64), PRIMARY KEY (batch, quad)
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_grids (
        batch INT, quad BINARY(64), grid VARBINARY(256) NOT NULL, PRIMARY KEY (batch, quad)
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_answers (
        batch INT, quad BINARY(64), content BINARY(64) NOT NULL, population DECIMAL(45) NOT NULL,
        PRIMARY KEY (batch, quad)
    ) ENGINE = InnoDB;

    -- The colony as a sparse grid of nodes, and the quads that lead to its next stage.
    CREATE TEMPORARY TABLE lk_world (
        stage INT, x BIGINT, y BIGINT, node BINARY(16) NOT NULL, population DECIMAL(45),
        PRIMARY KEY (stage, x, y)
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_quads (
        stage INT, x BIGINT, y BIGINT, quad BINARY(64) NOT NULL, PRIMARY KEY (stage, x, y)
    ) ENGINE = InnoDB;

    -- Leaves on their way in from lk_words, and on their way back.
    CREATE TEMPORARY TABLE lk_leaves (
        stage INT, x BIGINT, y BIGINT, content VARBINARY(1024) NOT NULL, PRIMARY KEY (stage, x, y)
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_leaf_words (
        node BINARY(16), line TINYINT, bits BIGINT UNSIGNED NOT NULL, PRIMARY KEY (node, line)
    ) ENGINE = InnoDB;

    CREATE TEMPORARY TABLE lk_numbers (n INT PRIMARY KEY) ENGINE = InnoDB;
    INSERT INTO lk_numbers
    WITH RECURSIVE counting AS (SELECT 0 AS n UNION ALL SELECT n + 1 FROM counting WHERE n < 63)
    SELECT n FROM counting;

    -- Where in a grid of each side the south and north halves of its 2 x 2 windows begin.
    CREATE TEMPORARY TABLE lk_windows (
        side INT, south INT, north INT NOT NULL, PRIMARY KEY (side, south)
    ) ENGINE = InnoDB;
    INSERT INTO lk_windows
    SELECT side, 1 + 16 * n, 1 + 16 * (n + side)
    FROM (SELECT 3 AS side UNION ALL SELECT 4) AS sides
    JOIN lk_numbers ON n DIV side < side - 1 AND n MOD side < side - 1;

    -- A 4 x 4 grid is eight pieces, each the south or north half of one corner of a quad.
    CREATE TEMPORARY TABLE lk_pieces (
        corner INT, half INT, place INT NOT NULL, PRIMARY KEY (corner, half)
    ) ENGINE = InnoDB;
    INSERT INTO lk_pieces (corner, half, place)
    VALUES (33, 33, 7), (49, 33, 8),
           (33,  1, 5), (49,  1, 6),
           ( 1, 33, 3), (17, 33, 4),
           ( 1,  1, 1), (17,  1, 2);
END $$

DELIMITER ;
