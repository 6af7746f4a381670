-- How far each file of steps has come, and a revision's own statements under the file name 'op'.
CREATE TABLE lk_steps (
    id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
    revision VARCHAR(255) NOT NULL,
    action VARCHAR(16) NOT NULL,
    file VARCHAR(400) NOT NULL,
    -- The number of statements that are done, and their hash.
    done BIGINT NOT NULL DEFAULT 0,
    done_sha256 CHAR(64),
    -- Set while a cut would leave a doubt: a hash of the statement and its objects, or a word.
    started CHAR(64),
    -- JSON: what else a rerun needs. It holds variables only after a failure.
    session LONGBLOB,
    -- Set once the whole file has run.
    file_sha256 CHAR(64),
    PRIMARY KEY (id),
    UNIQUE KEY (revision, action, file)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
