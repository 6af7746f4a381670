-- One statement, so the pattern is stored whole or not at all.

DELIMITER $$

CREATE PROCEDURE lk_store_runs(in_east DECIMAL(45), in_north DECIMAL(45), in_gen BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Add the cells of lk_runs to a generation, moved east and north.'
BEGIN
    IF EXISTS (
        SELECT 1 FROM lk_runs
        WHERE LEAST(x + in_east, y + in_north) < -9223372036854775808
           OR GREATEST(x + in_east + count - 1, y + in_north) > 9223372036854775807
    ) THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Edge of BIGINT: a cell would lie outside the plane. Put the pattern nearer (0, 0)';
    END IF;

    INSERT INTO cells (x, y, gen)
    -- Each round keeps a run's first cell and halves the rest, so recursion stays shallow.
    WITH RECURSIVE pieces AS (
        SELECT CAST(x + in_east AS SIGNED) AS cell_x, CAST(y + in_north AS SIGNED) AS cell_y,
               count - 1 AS rest
        FROM lk_runs
        UNION ALL
        SELECT cell_x + 1 + is_second * ((rest + 1) DIV 2), cell_y, (rest + 1 - is_second) DIV 2 - 1
        FROM pieces
        JOIN (SELECT 0 AS is_second UNION ALL SELECT 1) AS halves ON rest > is_second
    )
    SELECT cell_x, cell_y, in_gen FROM pieces ORDER BY cell_x, cell_y
    ON DUPLICATE KEY UPDATE gen = in_gen;
END $$

DELIMITER ;
