-- What was granted on each routine that a revision dropped, for a downgrade to give back.
CREATE TABLE lk_dropped_grants (
    kind VARCHAR(16) NOT NULL,
    name VARCHAR(64) NOT NULL,
    user VARCHAR(128) NOT NULL,
    host VARCHAR(255) NOT NULL,
    privileges VARCHAR(255) NOT NULL,
    PRIMARY KEY (kind, name, user, host)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
