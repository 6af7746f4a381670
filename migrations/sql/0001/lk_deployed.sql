-- What the server made of each routine and view, for `lifekit check` to compare with.
-- A row whose definer is NULL marks a deployment that has begun.
CREATE TABLE lk_deployed (
    kind VARCHAR(16) NOT NULL,
    name VARCHAR(64) NOT NULL,
    source_sha256 CHAR(64),
    definer VARCHAR(400),
    -- Procedures: the sql_mode that they run in.
    creation_mode TEXT,
    -- Views: the server's rewritten text, which names the schema that it was made in.
    view_text LONGTEXT,
    view_schema VARCHAR(64),
    PRIMARY KEY (kind, name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
