-- Closing each run with a quote and a comma turns RLE into a JSON array, and that into rows.

DELIMITER $$

CREATE PROCEDURE lk_read_rle_runs(
    in_rle LONGTEXT CHARACTER SET latin1 COLLATE latin1_bin, in_left DECIMAL(45), in_top DECIMAL(45)
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Check and count the runs of RLE, and put the live ones into lk_runs.'
BEGIN
    DECLARE v_runs LONGTEXT CHARACTER SET latin1 COLLATE latin1_bin
        DEFAULT REPLACE(REPLACE(SUBSTRING_INDEX(in_rle, '!', 1), '.', 'b'), 'a', 'o');
    DECLARE v_array LONGTEXT CHARACTER SET utf8mb4;
    DECLARE v_population DECIMAL(45);
    DECLARE v_has_bad_count BOOLEAN;

    IF in_rle IS NULL OR v_runs REGEXP '[^0-9bo$]' OR in_rle NOT REGEXP '[0-9$!]' THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Bad pattern: give RLE such as bo$2bo$3o!, or a name from SELECT * FROM Classics';
    ELSEIF LOCATE('!', in_rle) = 0 AND RIGHT(v_runs, 1) BETWEEN '0' AND '9' THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Bad pattern: it stops after a count. Paste it whole, up to the closing !';
    END IF;

    SET v_array = CONCAT(
        '["', REPLACE(REPLACE(REPLACE(v_runs, 'b', 'b","'), 'o', 'o","'), '$', '$","'), 'b"]'
    );
    IF v_array IS NULL THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Too large: the pattern passes a quarter of max_allowed_packet. Use `lifekit load`';
    END IF;

    CALL lk_drop_workspace();
    CREATE TEMPORARY TABLE lk_tags (
        n INT PRIMARY KEY, tag BINARY(1) NOT NULL, count DECIMAL(32) NOT NULL
    ) ENGINE = InnoDB;
    INSERT INTO lk_tags (n, tag, count)
    SELECT n, RIGHT(run, 1), CASE
        WHEN LENGTH(run) = 1 THEN 1
        WHEN LENGTH(run) <= 31 THEN LEFT(run, LENGTH(run) - 1)
        ELSE 0
    END
    FROM JSON_TABLE(v_array, '$[*]' COLUMNS (n FOR ORDINALITY, run TEXT PATH '$')) AS runs;

    -- Count first, so that nothing huge is ever expanded.
    SELECT SUM(IF(tag = 'o', count, 0)), MIN(count) = 0 INTO v_population, v_has_bad_count
    FROM lk_tags;
    IF v_has_bad_count THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Bad pattern: a count is zero, or has over 30 digits. Correct it';
    ELSEIF v_population > COALESCE(@lifekit_max_cells, 10000000) THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Too large: the pattern has over 10,000,000 cells, or @lifekit_max_cells. Raise that';
    END IF;

    CREATE TEMPORARY TABLE lk_runs (
        n INT PRIMARY KEY, x DECIMAL(45) NOT NULL, y DECIMAL(45) NOT NULL, count BIGINT NOT NULL
    ) ENGINE = InnoDB;
    INSERT INTO lk_runs (n, x, y, count)
    SELECT n, in_left + reach - count, in_top - line, count
    FROM (
        SELECT n, tag, count, line, SUM(IF(tag = '$', 0, count))
            OVER (PARTITION BY line ORDER BY n ROWS UNBOUNDED PRECEDING) AS reach
        FROM (
            SELECT n, tag, count, SUM(IF(tag = '$', count, 0))
                OVER (ORDER BY n ROWS UNBOUNDED PRECEDING) AS line
            FROM lk_tags
        ) AS in_lines
    ) AS placed
    WHERE tag = 'o';
END $$

DELIMITER ;
