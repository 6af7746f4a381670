-- The stored generations that Place or Erase has changed, with the fingerprints of their cells
-- before and after. `lifekit verify` reads it. A note lapses with the row that witnesses it.

CREATE OR REPLACE SQL SECURITY DEFINER VIEW Edits AS
SELECT lk_edits.gen, cells_before, cells_after
FROM lk_edits
JOIN cells ON cells._rowid = lk_edits.witness AND cells.gen = lk_edits.gen;
