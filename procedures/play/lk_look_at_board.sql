-- A cursor reads a snapshot. INSERT ... SELECT would lock the rows, and so wait for writers.

DELIMITER $$

CREATE PROCEDURE lk_look_at_board(OUT out_gen BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Start a new workspace, with the newest generation as stage 0 of lk_words.'
BEGIN
    DECLARE v_x, v_y BIGINT;
    DECLARE v_bits BIGINT UNSIGNED;
    DECLARE c_words CURSOR FOR
        SELECT gen, (x ^ (1 << 63)) >> 6 AS leaf_x, y, BIT_OR((1 << 63) >> (x & 63))
        FROM cells
        WHERE gen = (SELECT MAX(gen) FROM cells)
        GROUP BY gen, leaf_x, y;

    CALL lk_check_string_room();
    CALL lk_create_workspace();

    OPEN c_words;
    BEGIN
        DECLARE EXIT HANDLER FOR NOT FOUND BEGIN END;
        LOOP
            FETCH c_words INTO out_gen, v_x, v_y, v_bits;
            IF v_x IS NOT NULL THEN
                INSERT INTO lk_words VALUES (0, v_x, (v_y ^ (1 << 63)) >> 6, v_y & 63, v_bits);
            END IF;
        END LOOP;
    END;
    CALL lk_check_seeded(out_gen);
END $$

DELIMITER ;
