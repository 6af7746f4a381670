-- The note must lapse with its generation, even by TRUNCATE cells. So it names a witness: one of
-- its rows, under a new id that merely inserting the same cells again would not give it.

DELIMITER $$

CREATE PROCEDURE lk_note_edit(in_gen BIGINT, in_before BIGINT UNSIGNED)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Record that a generation was edited, and mark it if it is now empty.'
BEGIN
    DECLARE v_after, v_witness, v_live_row BIGINT UNSIGNED;

    INSERT INTO cells (x, y, gen) VALUES (NULL, NULL, in_gen);
    SET v_witness = LAST_INSERT_ID();
    SELECT MAX(row_id) INTO v_live_row FROM (
        SELECT _rowid AS row_id FROM cells WHERE gen = in_gen AND x IS NOT NULL
        LIMIT 1 LOCK IN SHARE MODE
    ) AS any_one;

    -- Only an empty generation keeps a NULL row.
    DELETE FROM cells
    WHERE gen = in_gen AND x IS NULL AND (v_live_row IS NOT NULL OR _rowid <> v_witness)
    LIMIT 9223372036854775807;  -- for sql_safe_updates
    UPDATE cells SET _rowid = v_witness WHERE _rowid = v_live_row LIMIT 1;

    CALL lk_fingerprint(in_gen, v_after);
    REPLACE INTO lk_edits (gen, cells_before, cells_after, witness)
    VALUES (in_gen, in_before, v_after, v_witness);
END $$

DELIMITER ;
