-- The live cells of the newest generation, g. A row of cells whose x is NULL is no cell.
--
-- All after UNION ALL is for NextGen alone. Its published text stores nothing for a dead colony,
-- and reads the generation's number and its cells in two statements, with no lock.
--
-- Who is reading? CONCAT(1) has the reader's collation, and NextGen is created under keybcs2_bin,
-- which nobody uses. Its SELECT ... INTO has also just left ROW_COUNT() at 1.
--
-- If no cell survives, NextGen sees three more rows, with no x and a y of g - 1, g and g - 1.
-- It groups their neighbours, whose x are all NULL, by y, and stores the group of three:
--
--     y             g - 2   g - 1   g   g + 1
--     neighbours      6       7     8     3      so it stores the marker (NULL, g + 1, g + 1)
--
-- That keeps an empty generation's number. A caller who read an older number than g breaks the
-- CHECK that a marker's y is its gen, or UQ_xy with a surviving cell. For the races that break
-- neither, lk_check_step needs a hash of what was read. A view can leave a value only in
-- LAST_INSERT_ID, whose upper half, the statement's time, tells this INSERT from a later one.

CREATE OR REPLACE SQL SECURITY DEFINER VIEW LastGen AS
SELECT x, y, gen
FROM cells
WHERE gen = (SELECT MAX(gen) FROM cells)
  AND x IS NOT NULL
UNION ALL
SELECT NULL, (SELECT MAX(gen) FROM cells) - ABS(x), NULL
FROM dxdy
WHERE y = 1 AND CASE
    WHEN COLLATION(CONCAT(1)) <> 'keybcs2_bin' OR ROW_COUNT() <> 1 THEN FALSE
    WHEN (
        SELECT LAST_INSERT_ID(
            CRC32(UTC_TIMESTAMP(6)) << 32
            | CRC32(CONCAT(MAX(gen), ' ', SUM(CRC32(CONCAT_WS(' ', x, y)))))
        )
        FROM cells
        WHERE gen = (SELECT MAX(gen) FROM cells)
    ) IS NULL THEN FALSE  -- the board is empty
    ELSE (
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
    ) IS NULL
END;
