-- HashLife, for a whole batch of quads at once. A quad is 4 x 4 nodes of the level below.
-- The futures of their nine 2 x 2 windows make a 3 x 3 grid, half way there in time. The futures
-- of its four windows make a 2 x 2 grid, which is the answer. Windows whose futures are not yet
-- known form a new batch, one level down.
--
-- It keeps its own stack, because recursion would need a session variable changed.

DELIMITER $$

CREATE PROCEDURE lk_solve(
    in_wanted BIGINT, in_level INT, in_leaf_steps INT,
    INOUT io_batch INT, INOUT io_blocks_left DECIMAL(65)
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Put the future of each quad of the newest batch into lk_futures.'
BEGIN
    DECLARE v_wanted BIGINT DEFAULT in_wanted;
    DECLARE v_batch, v_side INT;
    -- The unfinished batches, each with the side of its grids; the lowest level comes first.
    DECLARE v_stack JSON DEFAULT '[]';

    solving: LOOP
        SET io_blocks_left = io_blocks_left - v_wanted;
        IF io_blocks_left < 0 THEN
            SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
                'Too large: out of working space. Take fewer steps, '
                'or raise @lifekit_max_blocks (--max-blocks)';
        END IF;

        IF v_wanted > 0 AND JSON_LENGTH(v_stack) < in_level THEN
            -- Go down a level.
            CALL lk_open_grids(io_batch);
            SET v_batch = io_batch, v_side = 4;
        ELSE
            IF v_wanted > 0 AND VERSION() LIKE '%MariaDB%' THEN
                CALL lk_solve_leaves_in_rows(io_batch, in_leaf_steps);
            ELSEIF v_wanted > 0 THEN
                CALL lk_solve_leaves(io_batch, in_leaf_steps);
            END IF;

            -- Go up, until a batch has its second half still to do.
            REPEAT
                IF JSON_LENGTH(v_stack) = 0 THEN
                    LEAVE solving;
                END IF;
                SET v_batch = JSON_VALUE(v_stack, '$[0][0]'),
                    v_side = JSON_VALUE(v_stack, '$[0][1]'),
                    v_stack = JSON_REMOVE(v_stack, '$[0]');
                IF v_side = 4 THEN
                    CALL lk_step_grids(v_batch);
                ELSE
                    CALL lk_close_grids(v_batch);
                END IF;
                SET v_side = v_side - 1;
            UNTIL v_side = 3 END REPEAT;
        END IF;

        SET v_stack = JSON_ARRAY_INSERT(v_stack, '$[0]', JSON_ARRAY(v_batch, v_side));
        CALL lk_want_windows(v_batch, v_side, io_batch, v_wanted);
    END LOOP solving;
END $$

DELIMITER ;
