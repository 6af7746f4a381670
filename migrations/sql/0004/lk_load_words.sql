-- Nothing in the workspace is reused by deleting it, because InnoDB would go on scanning the
-- deleted rows until the transaction ends. New rows get a new stage or batch number instead.

DELIMITER $$

CREATE PROCEDURE lk_load_words(in_gen BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Start a new workspace, with a stored generation as stage 0 of lk_words.'
BEGIN
    CALL lk_drop_workspace();

    -- A word is 64 cells in a row, the westmost in its highest bit. That cell is at
    -- (origin + 64 * x, origin + 64 * y + line). Empty words are left out.
    CREATE TEMPORARY TABLE lk_words (
        stage INT, x BIGINT, y BIGINT, line TINYINT, bits BIGINT UNSIGNED NOT NULL,
        PRIMARY KEY (stage, x, y, line)
    ) ENGINE = InnoDB;

    CALL lk_read_cells(in_gen, 0);
END $$

DELIMITER ;
