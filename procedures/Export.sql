-- The newest generation as an RLE file, a row for each line:
-- mysql -N -e 'CALL Export()' > life.rle

DELIMITER $$

CREATE PROCEDURE Export()
    READS SQL DATA
    SQL SECURITY DEFINER
    COMMENT 'Give the newest generation as the lines of an RLE file. Example: CALL Export()'
BEGIN
    CALL lk_check_seeded((SELECT MAX(gen) FROM cells));
    CALL lk_check_string_room();

    -- DECIMAL, because a colony can be wider than BIGINT is long.
    WITH extent AS (
        SELECT CAST(COALESCE(MIN(x), 0) AS DECIMAL(21)) AS west, MAX(x) AS east,
               CAST(COALESCE(MAX(y), 0) AS DECIMAL(21)) AS north, MIN(y) AS south
        FROM LastGen
    ), runs AS (
        -- Along a run, x and the cell's rank rise together.
        SELECT y, CAST(MIN(x) AS DECIMAL(21)) AS x, COUNT(*) AS live
        FROM (
            SELECT x, y, CAST(x AS DECIMAL(21)) - ROW_NUMBER() OVER (ORDER BY y, x) AS run
            FROM LastGen
        ) AS ranked
        GROUP BY y, run
    ), paired AS (
        SELECT x, y, live, LAG(y) OVER reading AS last_y, LAG(x + live) OVER reading AS last_end
        FROM runs
        WINDOW reading AS (ORDER BY y DESC, x)
    ), spaced AS (
        SELECT x, y, live, COALESCE(last_y, north) - CAST(y AS DECIMAL(21)) AS down,
               x - IF(last_y = y, last_end, west) AS dead
        FROM extent
        JOIN paired
    ), spelled AS (
        SELECT x, y, CONCAT(
            CASE down WHEN 0 THEN '' WHEN 1 THEN '$' ELSE CONCAT(down, '$') END,
            CASE dead WHEN 0 THEN '' WHEN 1 THEN 'b' ELSE CONCAT(dead, 'b') END,
            CASE live WHEN 1 THEN 'o' ELSE CONCAT(live, 'o') END
        ) AS tags
        FROM spaced
    ), wrapped AS (
        SELECT x, y, tags,
               SUM(LENGTH(tags)) OVER (ORDER BY y DESC, x ROWS UNBOUNDED PRECEDING) DIV 50 AS line
        FROM spelled
    )
    SELECT /*+ SET_VAR(group_concat_max_len = 1024) */ rle FROM (
        SELECT -3 AS line, CONCAT('#CXRLE Pos=', west, ',', -north) AS rle FROM extent
        UNION ALL
        SELECT -2, CONCAT('#C Generation ', MAX(gen)) FROM cells
        UNION ALL
        SELECT -1, CONCAT('x = ', COALESCE(east - west + 1, 0), ', y = ',
                          COALESCE(north - south + 1, 0), ', rule = B3/S23') FROM extent
        UNION ALL
        SELECT line, GROUP_CONCAT(tags ORDER BY y DESC, x SEPARATOR '') FROM wrapped GROUP BY line
        UNION ALL
        SELECT 9223372036854775807, '!'
    ) AS file
    ORDER BY line;
END $$

DELIMITER ;
