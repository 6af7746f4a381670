-- What the server made of each object, for `lifekit check` to compare with.
CREATE TABLE lk_objects (
    kind VARCHAR(16) NOT NULL,
    name VARCHAR(64) NOT NULL,
    -- claimed: about to be created. deployed. gone: dropped, or handed back to whoever made it.
    state VARCHAR(16) NOT NULL,
    -- The frozen file that found the object already there. No downgrade drops it unasked.
    adopted_as TEXT,
    source_sha256 CHAR(64),
    definer VARCHAR(400),
    creation_mode TEXT,
    client_charset VARCHAR(64),
    connection_collation VARCHAR(64),
    time_zone VARCHAR(64),
    -- The database's collation when the object was created, and when it was recorded.
    created_under VARCHAR(64),
    recorded_under VARCHAR(64),
    -- The part that the server rewrites: a view's query, a function's type, an event's schedule.
    rendering LONGTEXT,
    database_name VARCHAR(64),
    -- A JSON array of the first definer and session settings, for a downgrade to return to.
    first_seen TEXT,
    PRIMARY KEY (kind, name)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_bin;
