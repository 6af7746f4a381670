-- The environment that this database belongs to, in one row. A run under another is refused.
CREATE TABLE lk_environment (
    id TINYINT NOT NULL DEFAULT 1,
    name VARCHAR(255) NOT NULL,
    PRIMARY KEY (id)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
