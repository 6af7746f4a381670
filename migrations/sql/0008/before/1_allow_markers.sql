-- Let NextGen store its marker, the row (NULL, gen, gen). LastGen.sql explains it.
-- The second name is what a stale caller reads in the error.
ALTER TABLE cells
    DROP CONSTRAINT CK_cells_xy,
    ADD CONSTRAINT CK_cells_xy CHECK (x IS NULL OR y IS NOT NULL),
    ADD CONSTRAINT CK_cells_stale_NextGen_try_again CHECK (x IS NOT NULL OR y = gen);
