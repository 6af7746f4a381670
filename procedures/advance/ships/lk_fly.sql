-- Scattered ships are HashLife's poor case: each crosses the borders of its blocks in its own way.
-- So lift them off the ground, and move them by arithmetic. A ship lands again shortly before it
-- could touch another, or anything on the ground, which meanwhile goes on 32 steps at a time.

DELIMITER $$

CREATE PROCEDURE lk_fly(
    INOUT io_stage INT, INOUT io_origin DECIMAL(21), INOUT io_steps_left BIGINT
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Step a colony that is mostly lone ships, for as long as that pays.'
main: BEGIN
    DECLARE v_west, v_south, v_next_landing, v_ships, v_ground BIGINT;
    DECLARE v_now, v_drift BIGINT DEFAULT 0;  -- each jump moves the ground's grid by 32 cells
    DECLARE v_end BIGINT DEFAULT LEAST(io_steps_left, 1 << 40) DIV 32 * 32;
    DECLARE v_blocks_left DECIMAL(65) DEFAULT COALESCE(@lifekit_max_blocks, 2000000);

    CALL lk_find_ships(io_stage, v_end, v_west, v_south);
    IF v_west IS NULL THEN
        LEAVE main;
    END IF;
    CALL lk_find_meetings();
    CALL lk_toggle_ships(io_stage, v_west, v_south, 0, 0, 9223372036854775807);
    CALL lk_create_tree();
    CALL lk_words_to_leaves(io_stage);

    flying: WHILE v_now < v_end DO
        -- The ground spreads a cell a step at most, and a ship comes half a cell nearer.
        -- From the centres, 44 is half a leaf, half a ship, and room for both to stir.
        UPDATE lk_ships
        SET clear_until = v_now + COALESCE((
            SELECT (MIN(GREATEST(
                ABS(64 * (x - v_west) + v_drift + 28 - (west + dx * (v_now DIV 4))),
                ABS(64 * (y - v_south) + v_drift + 28 - (south + dy * (v_now DIV 4)))
            )) - 44) * 2 DIV 3
            FROM lk_world
            WHERE stage = io_stage
        ), v_end)
        WHERE clear_until < v_now + 32
        LIMIT 9223372036854775807;  -- for sql_safe_updates

        SELECT COUNT(*), MIN(LEAST(meets_at, clear_until)) INTO v_ships, v_next_landing
        FROM lk_ships;
        SELECT COUNT(*) INTO v_ground FROM lk_world WHERE stage = io_stage;

        IF v_ground > v_ships OR (v_ground > 0 AND v_end - v_now > 16384) THEN
            LEAVE flying;  -- HashLife does better
        ELSEIF v_next_landing < v_now + 32 THEN
            CALL lk_world_to_words(0, io_stage);
            CALL lk_toggle_ships(io_stage, v_west, v_south, v_now, v_drift, v_now + 32);
            CALL lk_words_to_leaves(io_stage);
            DELETE FROM lk_ships WHERE LEAST(meets_at, clear_until) < v_now + 32
            LIMIT 9223372036854775807;
            UPDATE lk_ships SET clear_until = 0 WHERE clear_until <> 0 LIMIT 9223372036854775807;
        ELSEIF v_ground = 0 THEN
            SET v_now = LEAST(COALESCE(v_next_landing, v_end) DIV 32 * 32, v_end);
        ELSE
            CALL lk_jump(0, 32, io_stage, v_blocks_left);
            SET v_now = v_now + 32, v_drift = v_drift + 32;
        END IF;
    END WHILE flying;

    CALL lk_world_to_words(0, io_stage);
    CALL lk_toggle_ships(io_stage, v_west, v_south, v_now, v_drift, 9223372036854775807);
    SET io_origin = io_origin + v_drift, io_steps_left = io_steps_left - v_now;
END main $$

DELIMITER ;
