-- For one step of a small colony, counting neighbours in rows is quicker than building bitmaps.

DELIMITER $$

CREATE PROCEDURE lk_try_single_step(in_gen BIGINT, OUT out_stored BOOLEAN)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Store the next generation, unless the colony is large or touches the edge.'
BEGIN
    DECLARE v_population BIGINT;
    DECLARE neighbour_past_bigint CONDITION FOR 1690;
    DECLARE EXIT HANDLER FOR neighbour_past_bigint BEGIN END;

    SET out_stored = FALSE;
    SELECT COUNT(*) INTO v_population
    FROM (SELECT 1 FROM cells WHERE gen = in_gen LIMIT 500 LOCK IN SHARE MODE) AS first_cells;

    -- No colony more than triples in one step.
    IF v_population < 500 AND 3 * v_population <= COALESCE(@lifekit_max_cells, 10000000) THEN
        INSERT INTO cells (x, y, gen)
        SELECT cells.x + near.x AS next_x, cells.y + near.y AS next_y, in_gen + 1
        FROM cells
        JOIN (SELECT x, y, 2 AS weight FROM dxdy UNION ALL SELECT 0, 0, 1) AS near
        WHERE cells.gen = in_gen AND cells.x IS NOT NULL
        GROUP BY next_x, next_y
        -- A neighbour weighs 2 and the cell itself 1: two and alive is 5, three is 6 or 7.
        HAVING SUM(near.weight) BETWEEN 5 AND 7
        LOCK IN SHARE MODE;

        IF ROW_COUNT() = 0 THEN
            INSERT INTO cells (x, y, gen) VALUES (NULL, NULL, in_gen + 1);
        END IF;
        SET out_stored = TRUE;
    END IF;
END $$

DELIMITER ;
