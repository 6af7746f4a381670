-- All of the board's state. An empty generation is the one row (NULL, NULL, gen).
CREATE TABLE cells (
    x BIGINT,
    y BIGINT,
    gen BIGINT NOT NULL,
    -- Managed and replicated servers demand a key; invisible, it leaves SELECT * as it was.
    id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE,
    PRIMARY KEY (id),
    -- With gen first, a step costs the same however long the history is.
    CONSTRAINT UQ_xy UNIQUE (gen, x, y),
    CONSTRAINT CK_cells_xy CHECK ((x IS NULL) = (y IS NULL))
) ENGINE = InnoDB;
