-- Damage since the last edit breaks the chain, so that a later edit cannot hide it.

DELIMITER $$

CREATE PROCEDURE lk_unedited_fingerprint(in_gen BIGINT, OUT out_fingerprint BIGINT UNSIGNED)
    SQL SECURITY INVOKER
    COMMENT 'Internal. The fingerprint that a generation had before any Place or Erase.'
BEGIN
    DECLARE v_now BIGINT UNSIGNED;

    CALL lk_fingerprint(in_gen, v_now);
    SELECT COALESCE(MAX(cells_before), v_now) INTO out_fingerprint
    FROM lk_edits
    JOIN cells ON cells._rowid = witness AND cells.gen = in_gen
    WHERE lk_edits.gen = in_gen AND cells_after = v_now
    LOCK IN SHARE MODE;
END $$

DELIMITER ;
