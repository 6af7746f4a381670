-- A node is a square of the plane, 64 * 2^level cells wide. Its id is 16 bytes of the SHA-256 of
-- its content, except that the empty node of every level has the id of all zeros. A quad is the
-- ids of 2 x 2 nodes, and a grid those of a larger square, in rows from south to north.
-- A page is up to 48 quads or grids in one string.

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

    -- The colony as a sparse grid of nodes, and the quads that lead to its next stage.
    CREATE TEMPORARY TABLE lk_world (
        stage INT, x BIGINT, y BIGINT, node BINARY(16) NOT NULL, population DECIMAL(45),
        PRIMARY KEY (stage, x, y)
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_quads (
        stage INT, x BIGINT, y BIGINT, quad BINARY(64), PRIMARY KEY (stage, quad, x, y)
    ) ENGINE = InnoDB;

    -- Leaves on their way in from lk_words, and on their way back.
    CREATE TEMPORARY TABLE lk_leaves (
        stage INT, x BIGINT, y BIGINT, content VARBINARY(1024) NOT NULL, PRIMARY KEY (stage, x, y)
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_leaf_words (
        node BINARY(16), line TINYINT, bits BIGINT UNSIGNED NOT NULL, PRIMARY KEY (node, line)
    ) ENGINE = InnoDB;

    -- Enough to count the nine windows of each quad of a page.
    CREATE TEMPORARY TABLE lk_numbers (n INT PRIMARY KEY) ENGINE = InnoDB;
    INSERT INTO lk_numbers
    SELECT n - 1
    FROM JSON_TABLE(
        CONCAT('[0', REPEAT(',0', 9 * 48 - 1), ']'), '$[*]' COLUMNS (n FOR ORDINALITY)
    ) AS counting;
END $$

DELIMITER ;
