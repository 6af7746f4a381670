-- Before revision 0008, only an empty generation has a row with no x, and that has no y.
-- If NextGen stores a marker meanwhile, the ALTER fails: run it again with --resume forget.
SET SESSION sql_safe_updates = 0;

DELETE marker
FROM cells AS marker
JOIN cells AS other ON other.gen = marker.gen AND (other.x IS NOT NULL OR other._rowid < marker._rowid)
WHERE marker.x IS NULL AND marker.y IS NOT NULL;

UPDATE cells SET y = NULL WHERE x IS NULL AND y IS NOT NULL;

ALTER TABLE cells
    DROP CONSTRAINT CK_cells_stale_NextGen_try_again,
    DROP CONSTRAINT CK_cells_xy,
    ADD CONSTRAINT CK_cells_xy CHECK ((x IS NULL) = (y IS NULL));
