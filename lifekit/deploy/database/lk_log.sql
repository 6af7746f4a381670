-- A row for each revision that was run, and for each repair. `lifekit log` reads it.
CREATE TABLE lk_log (
    id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT,
    started_at DATETIME(3) NOT NULL COMMENT 'UTC',
    ended_at DATETIME(3) COMMENT 'UTC',
    account VARCHAR(400) NOT NULL,
    operator VARCHAR(400),
    action VARCHAR(16) NOT NULL,
    revision VARCHAR(255) NOT NULL,
    -- JSON: a list of what was to be done, and the texts that were overwritten, by object.
    objects LONGTEXT NOT NULL,
    overwritten LONGTEXT NOT NULL,
    -- NULL while it runs, and for good if it was cut off.
    outcome TEXT,
    PRIMARY KEY (id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
