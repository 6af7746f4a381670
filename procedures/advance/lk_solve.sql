-- HashLife, for a page of quads at once. A quad is 4 x 4 nodes of the level below.
-- The futures of their nine 2 x 2 windows make a 3 x 3 grid, half way there in time. The futures
-- of its four windows make a 2 x 2 grid, which is the answer. Windows whose futures are not yet
-- known are quads of the level below, and are solved first.
--
-- It keeps its own stack, because recursion would need a session variable changed.

DELIMITER $$

CREATE PROCEDURE lk_solve(
    in_stage INT, in_level INT, in_leaf_steps INT, INOUT io_blocks_left DECIMAL(65)
)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Put the future of each quad of a stage into lk_futures.'
BEGIN
    -- A quad takes up to 2 KB of the stack at each level. MariaDB ignores hints that lift a limit,
    -- and would group the cells of more than eight blocks on disk.
    DECLARE v_page_size INT DEFAULT LEAST(
        @@max_allowed_packet DIV (2048 * (in_level + 1)),
        IF(VERSION() LIKE '%MariaDB%', LEAST(@@group_concat_max_len DIV 1024, 8), 48)
    );
    DECLARE v_page, v_quads, v_grids, v_next_grids, v_populations, v_unknown BLOB;
    DECLARE v_level, v_side INT;  -- the side of the grids is 0 until the quads are opened
    DECLARE v_stack JSON DEFAULT '[]';

    solving: LOOP
        IF JSON_LENGTH(v_stack) > 0 THEN
            SET v_level = JSON_VALUE(v_stack, '$[0][0]'),
                v_side = JSON_VALUE(v_stack, '$[0][1]'),
                v_quads = UNHEX(JSON_UNQUOTE(JSON_EXTRACT(v_stack, '$[0][2]'))),
                v_grids = UNHEX(JSON_UNQUOTE(JSON_EXTRACT(v_stack, '$[0][3]'))),
                v_stack = JSON_REMOVE(v_stack, '$[0]');
        ELSE
            CALL lk_want_windows(in_stage, v_page_size, v_page);
            IF v_page IS NULL THEN
                LEAVE solving;
            END IF;
            SET v_level = in_level, v_side = 0, v_quads = v_page;
        END IF;

        REPEAT
            IF v_side = 0 THEN
                IF LENGTH(v_quads) > 64 * v_page_size THEN
                    SET v_stack = JSON_ARRAY_INSERT(v_stack, '$[0]', JSON_ARRAY(
                        v_level, 0, HEX(SUBSTRING(v_quads, 1 + 64 * v_page_size)), ''
                    )), v_quads = LEFT(v_quads, 64 * v_page_size);
                END IF;
                CALL lk_take_blocks(LENGTH(v_quads) DIV 64, io_blocks_left);

                IF v_level = 0 THEN
                    CALL lk_solve_leaves(v_quads, LENGTH(v_quads) DIV 64, in_leaf_steps);
                    ITERATE solving;
                END IF;
                CALL lk_open_grids(v_quads, v_grids);
                SET v_side = 4;
            END IF;

            CALL lk_step_grids(v_grids, v_side, v_next_grids, v_populations, v_unknown);
            IF v_unknown IS NULL THEN
                SET v_grids = v_next_grids, v_side = v_side - 1;
            ELSE
                SET v_stack = JSON_ARRAY_INSERT(
                    v_stack, '$[0]', JSON_ARRAY(v_level, v_side, HEX(v_quads), HEX(v_grids))
                );
                SET v_level = v_level - 1, v_side = 0, v_quads = v_unknown;
            END IF;
        UNTIL v_side = 2 END REPEAT;

        CALL lk_close_grids(v_quads, v_grids, v_populations);
    END LOOP solving;
END $$

DELIMITER ;
