-- Notes for `lifekit verify`, which reads them through the view Edits. They are no part of the
-- board's state: each counts only while its witness is a row of cells.
CREATE TABLE lk_edits (
    gen BIGINT NOT NULL,
    cells_before BIGINT UNSIGNED NOT NULL,
    cells_after BIGINT UNSIGNED NOT NULL,
    witness BIGINT UNSIGNED NOT NULL,
    PRIMARY KEY (gen)
) ENGINE = InnoDB;
