-- lifekit/verify.py computes the same.

DELIMITER $$

CREATE PROCEDURE lk_fingerprint(in_gen BIGINT, OUT out_fingerprint BIGINT UNSIGNED)
    SQL SECURITY INVOKER
    COMMENT 'Internal. A hash of the live cells of a stored generation.'
BEGIN
    SELECT BIT_XOR(CAST(CONV(LEFT(SHA2(CONCAT(x, ',', y), 256), 16), 16, 10) AS UNSIGNED))
    INTO out_fingerprint
    FROM cells
    WHERE gen = in_gen AND x IS NOT NULL
    LOCK IN SHARE MODE;
END $$

DELIMITER ;
