-- The newest generation as rows of text, north at the top, within 64 columns and 40 rows.
-- Zoomed out, a mark stands for a square of cells of which at least one is alive.

DELIMITER $$

CREATE PROCEDURE Draw()
    READS SQL DATA
    SQL SECURITY DEFINER
    COMMENT 'Show the newest generation as rows of text. Example: CALL Draw()'
BEGIN
    CALL lk_check_seeded((SELECT MAX(gen) FROM cells));

    -- DECIMAL, because a colony can be wider than BIGINT is long.
    WITH RECURSIVE extent AS (
        SELECT CAST(MIN(x) AS DECIMAL(21)) AS west, CAST(MAX(x) AS DECIMAL(21)) AS east,
               CAST(MIN(y) AS DECIMAL(21)) AS south, CAST(MAX(y) AS DECIMAL(21)) AS north
        FROM LastGen
    ), frame AS (
        SELECT extent.*, 1 + GREATEST((east - west) DIV 64, (north - south) DIV 40) AS zoom
        FROM extent
    ), marks AS (
        SELECT (north - y) DIV zoom AS line, BIT_OR(1 << ((x - west) DIV zoom)) AS bits
        FROM frame
        JOIN LastGen
        GROUP BY line
    ), counting AS (
        SELECT 0 AS line UNION ALL SELECT line + 1 FROM counting WHERE line < 39
    )
    SELECT EXPORT_SET(
               CAST(COALESCE(bits, 0) AS UNSIGNED), 'O', '.', '', 1 + (east - west) DIV zoom
           ) AS picture
    FROM frame
    JOIN counting ON counting.line <= (north - south) DIV zoom
    LEFT JOIN marks ON marks.line = counting.line
    ORDER BY counting.line;
END $$

DELIMITER ;
