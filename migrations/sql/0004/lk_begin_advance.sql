-- The savepoint is a mark that lk_is_outside_transaction looks for.

DELIMITER $$

CREATE PROCEDURE lk_begin_advance(in_steps DECIMAL(65), in_on_our_own BOOLEAN, OUT out_gen BIGINT)
    SQL SECURITY INVOKER
    COMMENT 'Internal. Begin a turn, and check that the generation to come has a number.'
BEGIN
    IF in_on_our_own THEN
        START TRANSACTION;
        SAVEPOINT lk_own_transaction;
    END IF;

    CALL lk_begin_turn(out_gen);

    IF GREATEST(in_steps, out_gen + in_steps) > 9223372036854775807 THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT =
            'Edge of BIGINT: the generation number would pass 2^63 - 1. Take fewer steps';
    END IF;
END $$

DELIMITER ;
