-- Nothing in the workspace is reused by deleting it, because InnoDB would go on scanning the
-- deleted rows until the transaction ends. New rows get a new stage or batch number instead.

DELIMITER $$

CREATE PROCEDURE lk_create_workspace()
    SQL SECURITY INVOKER
    COMMENT 'Internal. Start a new, empty workspace.'
BEGIN
    CALL lk_drop_workspace();

    -- A word is 64 cells in a row, the westmost in its highest bit. That cell is at
    -- (origin + 64 * x, origin + 64 * y + line). Empty words are left out.
    CREATE TEMPORARY TABLE lk_words (
        stage INT, x BIGINT, y BIGINT, line TINYINT, bits BIGINT UNSIGNED NOT NULL,
        PRIMARY KEY (stage, x, y, line)
    ) ENGINE = InnoDB;
    CREATE TEMPORARY TABLE lk_next_words LIKE lk_words;
END $$

DELIMITER ;
