-- How far each file of steps has come, and a revision's own statements under the file name 'op'.
CREATE TABLE lk_steps (
    id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
    revision VARCHAR(255) NOT NULL,
    action VARCHAR(16) NOT NULL,
    file VARCHAR(400) NOT NULL,
    -- The number of statements that are done, and their hash.
    done BIGINT NOT NULL DEFAULT 0,
    done_sha256 CHAR(64),
    -- Set while the next statement is under way: what its objects looked like before, or '?'.
    started CHAR(64),
    -- JSON: the variables, settings and prepared statements that a rerun needs.
    session LONGBLOB,
    -- Set once the whole file has run.
    file_sha256 CHAR(64),
    PRIMARY KEY (id),
    UNIQUE KEY (revision, action, file)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
