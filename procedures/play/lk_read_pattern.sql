-- In latin1 a character is a byte, so that finding and cutting take no longer further on.

DELIMITER $$

CREATE PROCEDURE lk_read_pattern(in_pattern LONGTEXT CHARACTER SET utf8mb4)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Start a new workspace, with the live runs of a pattern in lk_runs.'
BEGIN
    DECLARE v_text LONGTEXT CHARACTER SET latin1 COLLATE latin1_bin;
    DECLARE v_left, v_top DECIMAL(45);
    DECLARE v_comment_at, v_comments INT DEFAULT 0;

    IF CHAR_LENGTH(in_pattern) < 64 THEN
        SELECT COALESCE(MAX(rle), in_pattern) INTO in_pattern
        FROM Classics
        WHERE HEX(name) = HEX(REPLACE(REPLACE(LOWER(TRIM(in_pattern)), '_', '-'), ' ', '-'));
    END IF;

    -- Pasting from a web page brings no-break spaces, and a file a byte order mark.
    SET v_text = CONVERT(
        REPLACE(REPLACE(CAST(in_pattern AS BINARY), 0xC2A0, ' '), 0xEFBBBF, '') USING latin1
    );
    SET v_text = REPLACE(REPLACE(v_text, '\r', '\n'), '\t', ' ');
    CALL lk_read_rle_header(v_text, v_left, v_top);

    SET v_text = LOWER(REPLACE(v_text, ' ', ''));
    skipping: LOOP  -- over comments among the runs, which may hold a ! of their own
        SET v_comment_at = LOCATE('\n#', SUBSTRING_INDEX(v_text, '!', 1)),
            v_comments = v_comments + 1;
        IF v_comment_at = 0 OR v_comments > 1000 THEN
            LEAVE skipping;
        END IF;
        SET v_text = CONCAT(
            LEFT(v_text, v_comment_at - 1),
            SUBSTRING(v_text, LOCATE('\n', CONCAT(v_text, '\n'), v_comment_at + 1))
        );
    END LOOP skipping;

    CALL lk_read_rle_runs(REPLACE(v_text, '\n', ''), v_left, v_top);
END $$

DELIMITER ;
