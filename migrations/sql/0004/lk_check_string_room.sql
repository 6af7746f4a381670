-- GROUP_CONCAT cuts its result off with a mere warning, which here would mean wrong cells.
-- Hints lift the limit for one statement at a time, but some clients strip them on deploying.

DELIMITER $$

CREATE PROCEDURE lk_check_string_room()
    SQL SECURITY INVOKER
    COMMENT 'Internal. Refuse to work where bitmaps would be cut short.'
BEGIN
    DECLARE v_room BIGINT UNSIGNED;

    SELECT /*+ SET_VAR(group_concat_max_len = 8000000) */ @@group_concat_max_len INTO v_room;

    IF VERSION() NOT LIKE '%MariaDB%' AND v_room < 8000000 THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Advance was deployed without its optimizer hints. Run `lifekit repair`';
    ELSEIF v_room < 1024 OR @@max_allowed_packet < 131072 THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Advance needs group_concat_max_len >= 1024 and max_allowed_packet >= 128K. Raise them';
    END IF;
END $$

DELIMITER ;
