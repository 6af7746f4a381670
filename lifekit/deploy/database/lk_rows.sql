-- The lookup rows that lifekit has inserted. A downgrade deletes these, and leaves those it found.
CREATE TABLE lk_rows (
    -- Of the frozen file's path, and the row as that file has it.
    digest CHAR(32) CHARACTER SET ascii PRIMARY KEY,
    file VARCHAR(255) NOT NULL
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
