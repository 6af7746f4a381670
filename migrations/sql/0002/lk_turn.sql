-- Writers take turns by locking this one row. It holds no state.
CREATE TABLE lk_turn (
    id TINYINT NOT NULL,
    PRIMARY KEY (id)
) ENGINE = InnoDB;

INSERT INTO lk_turn (id) VALUES (1) ON DUPLICATE KEY UPDATE id = 1;
