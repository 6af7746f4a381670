-- Most are known, in a colony that repeats itself. That is where HashLife gains.
-- io_page is NULL before the first page and after the last.

DELIMITER $$

CREATE PROCEDURE lk_want_windows(in_stage INT, in_page_size INT, INOUT io_page BLOB)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Turn to the next page of the world''s quads whose futures are not known.'
BEGIN
    DECLARE v_done_up_to BINARY(64) DEFAULT COALESCE(RIGHT(io_page, 64), '');

    IF LENGTH(io_page) < 64 * in_page_size THEN
        SET io_page = NULL;
    ELSE
        SELECT /*+ SET_VAR(group_concat_max_len = 65535) */
               GROUP_CONCAT(quad ORDER BY quad SEPARATOR '')
        INTO io_page
        FROM (
            SELECT lk_quads.quad
            FROM lk_quads
            LEFT JOIN lk_futures ON lk_futures.quad = lk_quads.quad
            WHERE stage = in_stage AND lk_quads.quad > v_done_up_to AND node IS NULL
            GROUP BY lk_quads.quad
            ORDER BY lk_quads.quad
            LIMIT in_page_size
        ) AS wanted;
    END IF;
END $$

DELIMITER ;
