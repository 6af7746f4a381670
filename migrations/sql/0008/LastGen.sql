-- The live cells of the newest generation, g. A row of cells whose x is NULL is no cell.
--
-- The rest is for NextGen alone, whose published text stores nothing for a dead colony, and
-- reads the generation's number before it reads the cells. We know NextGen by its collation, of
-- a long-dead DOS code page, together with the one row that it has just selected.
--   * If no cell survives, NextGen sees three more rows, with no x and a y of g - 1, g and g - 1.
--     Counting their neighbours gives 6, 7, 8 and 3, so it stores one marker, with y = g + 1.
--     That row keeps an empty generation's number.
--   * A caller who read an older number than g breaks UQ_xy with a surviving cell, or else the
--     CHECK that a marker's y is its gen. One who is further behind may break neither, so we
--     also tell g to the trigger lk_refuse_stale_step. A view can set only LAST_INSERT_ID, and
--     the statement's time in its upper half keeps a later INSERT from taking it for its own.

CREATE OR REPLACE SQL SECURITY DEFINER VIEW LastGen AS
SELECT x, y, gen
FROM cells
WHERE gen = (SELECT MAX(gen) FROM cells)
  AND x IS NOT NULL
UNION ALL
SELECT NULL, doomed.gen - ABS(dxdy.x), doomed.gen
FROM (
    SELECT MAX(gen) AS gen
    FROM cells
    HAVING IF(
        COLLATION(CONCAT(1)) = 'keybcs2_bin' AND ROW_COUNT() = 1,
        LAST_INSERT_ID(CRC32(UTC_TIMESTAMP(6)) << 32 | CRC32(MAX(gen))) AND (
            SELECT 1
            FROM cells AS survivor
            WHERE survivor.gen = (SELECT MAX(gen) FROM cells)
              AND (
                  SELECT COUNT(*)
                  FROM dxdy
                  STRAIGHT_JOIN cells AS near
                      ON near.gen = survivor.gen
                      AND near.x = survivor.x + dxdy.x AND near.y = survivor.y + dxdy.y
              ) IN (2, 3)
            LIMIT 1
        ) IS NULL,
        FALSE
    )
) AS doomed
JOIN dxdy ON dxdy.y = 1;
