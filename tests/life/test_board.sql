-- test: the worked example
INSERT INTO cells (x, y, gen) VALUES (1, 1, 1), (2, 1, 1), (3, 1, 1), (3, 2, 1), (2, 3, 1);
CALL NextGen();
CALL NextGen();
CALL NextGen();
CALL NextGen();
SELECT x, y, gen FROM LastGen;  -- gives in any order:
-- > 2 0 5
-- > 3 0 5
-- > 3 2 5
-- > 4 0 5
-- > 4 1 5

-- test: an empty board cannot advance
CALL Advance(1);  -- fails: 45000 Nothing seeded

-- test: a board is seeded once
CALL Seed('glider');
CALL Seed('glider');  -- fails: Board in use

-- test: the R-pentomino settles at 116 cells after 1,103 steps
CALL Seed('r-pentomino');
CALL Advance(1103);
SELECT COUNT(*) FROM LastGen;  -- gives: 116

-- test: the diehard dies after 130 steps
CALL Seed('diehard');
CALL Advance(129);
SELECT COUNT(*) > 0 FROM LastGen;  -- gives: 1
CALL Advance(1);
SELECT x FROM LastGen WHERE x IS NOT NULL;  -- gives nothing

-- test: a gun adds a glider in every 30 steps
CALL Seed('gosper-gun');
CALL Advance(3000);
SELECT COUNT(*) FROM LastGen;  -- gives: 536

-- test: a blinker turns, and a rewind turns it back
CALL Seed('3o!');
CALL Advance(1);
CALL Draw();
-- > O
-- > O
-- > O
CALL Rewind(1);
CALL Draw();  -- gives: OOO

-- test: a block is placed, and erased
CALL Seed('3o!');
CALL Place('2o$2o!', 10, 10);
SELECT COUNT(*) FROM LastGen;  -- gives: 7
CALL Erase(10, 9, 11, 10);
SELECT COUNT(*) FROM LastGen;  -- gives: 3

-- test: a glider is a spaceship of period 4
CALL Seed('glider');
CALL Fate(100);  -- gives: spaceship 0 4 1 -1 NULL

-- test: a forecast stores nothing
CALL Seed('glider');
CALL Forecast(8, 8);  -- gives: 9 5 8
SELECT MAX(gen) FROM cells;  -- gives: 1

-- test: an export is the pattern in RLE
CALL Seed('2o$2o!');
CALL Export();
-- > #CXRLE Pos=0,0
-- > #C Generation 1
-- > x = 2, y = 2, rule = B3/S23
-- > 2o$2o
-- > !

-- test: what is no pattern is refused
CALL Seed('no such thing?');  -- fails: Bad pattern
