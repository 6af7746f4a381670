-- The patterns that Seed and Place know by name. Python reads its list from this file too.

CREATE OR REPLACE SQL SECURITY DEFINER VIEW Classics AS
SELECT 'block' AS name, 'still life' AS description, '2o$2o!' AS rle
UNION ALL SELECT 'beehive', 'still life', 'b2o$o2bo$b2o!'
UNION ALL SELECT 'blinker', 'oscillator, period 2', '3o!'
UNION ALL SELECT 'toad', 'oscillator, period 2', 'b3o$3o!'
UNION ALL SELECT 'beacon', 'oscillator, period 2', '2o$2o$2b2o$2b2o!'
UNION ALL SELECT 'phoenix', 'oscillator, period 2; no cell survives a step',
       '3bo$3bobo$bo$6b2o$2o$6bo$2bobo$4bo!'
UNION ALL SELECT 'pulsar', 'oscillator, period 3',
       '2b3o3b3o2$o4bobo4bo$o4bobo4bo$o4bobo4bo$2b3o3b3o2$2b3o3b3o$o4bobo4bo$o4bobo4bo$'
       'o4bobo4bo2$2b3o3b3o!'
UNION ALL SELECT 'pentadecathlon', 'oscillator, period 15', '2bo4bo$2ob4ob2o$2bo4bo!'
UNION ALL SELECT 'glider', 'spaceship, one cell diagonally in 4 steps', 'bo$2bo$3o!'
UNION ALL SELECT 'lwss', 'lightweight spaceship, two cells in 4 steps', 'bo2bo$o$o3bo$4o!'
UNION ALL SELECT 'r-pentomino', 'settles after 1,103 steps', 'b2o$2o$bo!'
UNION ALL SELECT 'acorn', 'settles after 5,206 steps', 'bo$3bo$2o2b3o!'
UNION ALL SELECT 'diehard', 'vanishes after 130 steps', '6bo$2o$bo3b3o!'
UNION ALL SELECT 'gosper-gun', 'fires a glider every 30 steps',
       '24bo$22bobo$12b2o6b2o12b2o$11bo3bo4b2o12b2o$2o8bo5bo3b2o$2o8bo3bob2o4bobo$'
       '10bo5bo7bo$11bo3bo$12b2o!';
