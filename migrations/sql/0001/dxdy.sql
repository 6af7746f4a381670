-- The offsets of a cell's eight neighbours.
CREATE TABLE dxdy (
    x BIGINT NOT NULL,
    y BIGINT NOT NULL,
    id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT INVISIBLE,
    PRIMARY KEY (id),
    CONSTRAINT UQ_xy UNIQUE (x, y)
) ENGINE = InnoDB;

INSERT INTO dxdy (x, y)
VALUES (-1,  1), (0,  1), (1,  1),
       (-1,  0),          (1,  0),
       (-1, -1), (0, -1), (1, -1)
ON DUPLICATE KEY UPDATE x = x;
