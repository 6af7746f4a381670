-- A shape is 8 x 8 cells in one number: a byte for each row from the south, the westmost cell in
-- its highest bit. MySQL lets no statement open a temporary table twice, hence the copies.

DELIMITER $$

CREATE PROCEDURE lk_create_fleet()
    SQL SECURITY INVOKER
    COMMENT 'Internal. Create the temporary tables of lk_fly.'
BEGIN
    CALL lk_drop_fleet();

    -- Live cells, filed by squares of 32.
    CREATE TEMPORARY TABLE lk_dots (
        near_x BIGINT, near_y BIGINT, x BIGINT, y BIGINT, PRIMARY KEY (near_x, near_y, x, y)
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_other_dots LIKE lk_dots;

    CREATE TEMPORARY TABLE lk_islands (
        shape BIGINT UNSIGNED, west BIGINT, south BIGINT, PRIMARY KEY (shape, west, south)
    ) ENGINE = InnoDB;

    -- The distinct shapes, numbered, and what four steps make of each, moved back by (dx, dy).
    CREATE TEMPORARY TABLE lk_shapes (
        shape BIGINT UNSIGNED PRIMARY KEY, n INT NOT NULL
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_moves (
        n INT, shape BIGINT UNSIGNED, dx INT NOT NULL, dy INT NOT NULL, PRIMARY KEY (n, shape)
    ) ENGINE = InnoDB;

    -- Where each ship set out, and the steps before which it meets no ship and no ground.
    CREATE TEMPORARY TABLE lk_ships (
        west BIGINT, south BIGINT, shape BIGINT UNSIGNED NOT NULL, dx INT NOT NULL, dy INT NOT NULL,
        meets_at BIGINT NOT NULL DEFAULT 0, clear_until BIGINT NOT NULL DEFAULT 0,
        PRIMARY KEY (west, south)
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_other_ships (
        dx INT, dy INT, west BIGINT, south BIGINT, PRIMARY KEY (dx, dy, west, south)
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_meetings (
        west BIGINT, south BIGINT, step BIGINT NOT NULL, PRIMARY KEY (west, south)
    ) ENGINE = InnoDB;
END $$

DELIMITER ;
