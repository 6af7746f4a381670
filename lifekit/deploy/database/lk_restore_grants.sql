DELIMITER $$

CREATE PROCEDURE lk_trial(
    in_kind VARCHAR(9) CHARACTER SET utf8mb4,
    in_name VARCHAR(64) CHARACTER SET utf8mb4
)
    SQL SECURITY INVOKER
    COMMENT 'Exists for a moment. Give a routine that is back the grants that it had.'
BEGIN
    DECLARE v_grant TEXT CHARACTER SET utf8mb4;
    DECLARE c_grants CURSOR FOR
        SELECT CONCAT(
            'GRANT ', privileges, ' ON ', kind, ' `', REPLACE(name, '`', '``'), '` TO ',
            QUOTE(user), IF(host = '', '', CONCAT('@', QUOTE(host)))  -- a MariaDB role has no host
        )
        FROM lk_dropped_grants
        WHERE kind = in_kind AND name = in_name;
    DECLARE CONTINUE HANDLER FOR 1133, 1410 BEGIN END;  -- that account is gone
    DECLARE EXIT HANDLER FOR NOT FOUND
        DELETE FROM lk_dropped_grants WHERE kind = in_kind AND name = in_name;

    IF VERSION() LIKE '%MariaDB%' THEN
        SET sql_mode = CONCAT(@@sql_mode, ',NO_AUTO_CREATE_USER');
    END IF;
    OPEN c_grants;
    LOOP
        FETCH c_grants INTO v_grant;
        SET @lk_grant = v_grant;
        PREPARE lk_grant FROM @lk_grant;
        EXECUTE lk_grant;
    END LOOP;
END $$

DELIMITER ;
