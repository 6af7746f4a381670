DELIMITER $$

CREATE PROCEDURE lk_copy_grants(
    in_from_kind VARCHAR(9) CHARACTER SET utf8mb4,
    in_from VARCHAR(64) CHARACTER SET utf8mb4,
    in_to_kind VARCHAR(9) CHARACTER SET utf8mb4,
    in_to VARCHAR(64) CHARACTER SET utf8mb4
)
    SQL SECURITY INVOKER
    COMMENT 'Exists only while a script runs. Grant on in_to whatever is granted on in_from.'
BEGIN
    DECLARE v_grant TEXT CHARACTER SET utf8mb4;
    DECLARE c_grants CURSOR FOR
        SELECT CONCAT(
            'GRANT ', REPLACE(Proc_priv, 'Grant', 'Grant Option'),
            ' ON ', in_to_kind, ' `', REPLACE(in_to, '`', '``'), '` TO ',
            QUOTE(CONVERT(CAST(CONVERT(User USING latin1) AS BINARY) USING utf8mb4)),
            -- A MariaDB role has no host.
            IF(Host = '' AND VERSION() LIKE '%MariaDB%', '', CONCAT('@', QUOTE(Host)))
        )
        FROM mysql.procs_priv
        -- The server has taken the UTF-8 bytes of these names for latin1.
        WHERE Db = CONVERT(CAST(DATABASE() AS BINARY) USING latin1)
          AND Routine_name = CONVERT(CAST(in_from AS BINARY) USING latin1)
          AND Routine_type = in_from_kind AND Proc_priv <> '';
    DECLARE EXIT HANDLER FOR NOT FOUND SET @lk_grant = NULL;

    OPEN c_grants;
    LOOP
        FETCH c_grants INTO v_grant;
        SET @lk_grant = v_grant;
        PREPARE lk_grant FROM @lk_grant;
        EXECUTE lk_grant;
        DEALLOCATE PREPARE lk_grant;
    END LOOP;
END $$

DELIMITER ;
