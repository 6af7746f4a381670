-- The size in a header is only a hint, and often wrong.

DELIMITER $$

CREATE PROCEDURE lk_read_rle_header(
    INOUT io_text LONGTEXT CHARACTER SET latin1 COLLATE latin1_bin,
    OUT out_left DECIMAL(45), OUT out_top DECIMAL(45)
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Take the comments and the header off RLE, and give its top left corner.'
BEGIN
    DECLARE v_line, v_corner, v_rule TEXT CHARACTER SET latin1 COLLATE latin1_bin;
    DECLARE v_start INT DEFAULT 1;
    DECLARE v_end INT;
    DECLARE v_message TEXT;

    SET io_text = CONCAT(io_text, '\n'), out_left = 0, out_top = 0;

    reading: WHILE v_start <= LENGTH(io_text) DO
        SET v_end = LOCATE('\n', io_text, v_start);
        SET v_line = LOWER(SUBSTRING(io_text, v_start, LEAST(v_end - v_start, 1000)));
        SET v_corner = NULL, v_rule = NULL;

        IF v_line REGEXP '^ *(x *=|y *=|rule *=)' THEN
            -- The runs may follow on the same line.
            SET v_line = REGEXP_SUBSTR(
                v_line, '^( *[xy] *= *-?[0-9]+ *,?)*( *rule *= *([^ ]+( */ *[^ ]+)?))?'
            );
            SET v_end = v_start + GREATEST(LENGTH(v_line), 1) - 1;
            SET v_rule = IF(LOCATE('rule', v_line), SUBSTRING_INDEX(v_line, '=', -1), NULL);
        ELSEIF v_line REGEXP '^ *#cxrle .*pos *= *[-+]?[0-9]{1,40} *, *[-+]?[0-9]{1,40}( |$)' THEN
            SET v_corner = REGEXP_SUBSTR(v_line, '(?<=pos) *= *[-+]?[0-9]+ *, *[-+]?[0-9]+');
        ELSEIF v_line REGEXP '^ *#[pr] *[-+]?[0-9]{1,40}[ ,;]+[-+]?[0-9]{1,40} *$' THEN
            SET v_corner = SUBSTRING(TRIM(v_line), 3);
        ELSEIF v_line REGEXP '^ *#r *([^ ]*[0-9][^ ]*|[^ ]*life[^ ]*) *$' THEN
            SET v_rule = SUBSTRING(TRIM(v_line), 3);
        ELSEIF v_line NOT REGEXP '^ *(#|$)' THEN
            LEAVE reading;
        END IF;

        IF v_corner IS NOT NULL THEN
            -- RLE counts rows downward, and the board's y points up.
            SET out_left = REGEXP_SUBSTR(v_corner, '[-+]?[0-9]+'),
                out_top = -CAST(REGEXP_SUBSTR(TRIM(v_corner), '[-+]?[0-9]+$') AS DECIMAL(45));
        ELSEIF TRIM(',' FROM REPLACE(v_rule, ' ', '')) NOT REGEXP
            '^(b3[/_]?s(23|32)|s(23|32)[/_]?b3|(23|32)/3(/2)?|life|conway)(:[pt]0(,0)?)?$'
        THEN
            SET v_message = CONCAT(
                'Bad pattern: the rule ', LEFT(REGEXP_REPLACE(v_rule, '[^!-~]', ''), 30),
                ' is not Life. To run it under Life anyway, make it B3/S23'
            );
            SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = v_message;
        END IF;
        SET v_start = v_end + 1;
    END WHILE reading;

    SET io_text = CONCAT('\n', SUBSTRING(io_text, v_start));
END $$

DELIMITER ;
