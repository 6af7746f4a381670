-- What each table looked like when a revision last changed it, for `lifekit check`.
-- The row with no name has the revisions that all this belongs to.
CREATE TABLE lk_tables (
    name VARCHAR(64) NOT NULL,
    shape LONGTEXT,
    -- How it looked instead when the last revision began. That revision is not to approve it.
    drift LONGTEXT,
    PRIMARY KEY (name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
