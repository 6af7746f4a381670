DELIMITER $$

CREATE PROCEDURE lk_trial(
    in_kind VARCHAR(9) CHARACTER SET utf8mb4,
    in_name VARCHAR(64) CHARACTER SET utf8mb4
)
    SQL SECURITY INVOKER
    COMMENT 'Exists for a moment. Note what is granted on a routine that is about to be dropped.'
BEGIN
    DECLARE EXIT HANDLER FOR 1142 BEGIN END;  -- this account may not see grants

    -- If the routine is gone, this is a rerun, and the first run's notes stand.
    IF EXISTS (
        SELECT 1 FROM information_schema.ROUTINES
        WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_TYPE = in_kind AND ROUTINE_NAME = in_name
    ) THEN
        DELETE FROM lk_dropped_grants WHERE kind = in_kind AND name = in_name;
        INSERT INTO lk_dropped_grants (kind, name, user, host, privileges)
        SELECT in_kind, in_name, CONVERT(CAST(CONVERT(User USING latin1) AS BINARY) USING utf8mb4),
            Host, REPLACE(Proc_priv, 'Grant', 'Grant Option')
        FROM mysql.procs_priv
        -- The server has taken the UTF-8 bytes of these names for latin1.
        WHERE Db = CONVERT(CAST(DATABASE() AS BINARY) USING latin1)
          AND Routine_name = CONVERT(CAST(in_name AS BINARY) USING latin1)
          AND Routine_type = in_kind AND Proc_priv <> '';
    END IF;
END $$

DELIMITER ;
