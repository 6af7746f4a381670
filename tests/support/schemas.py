"""A small database with every kind of object, and what information_schema says of one."""

SHOP = r"""
CREATE TABLE customers (id INT PRIMARY KEY AUTO_INCREMENT, name VARCHAR(40), best INT);
CREATE TABLE Orders (
    id INT PRIMARY KEY, customer INT, total INT, trail VARCHAR(40) DEFAULT '',
    FOREIGN KEY (customer) REFERENCES customers (id)
);
ALTER TABLE customers ADD FOREIGN KEY (best) REFERENCES Orders (id);
CREATE FUNCTION total(n INT) RETURNS DECIMAL(9, 2) DETERMINISTIC COMMENT 'it''s \\ é' RETURN n * 2;
CREATE VIEW z_base (id, amount) AS SELECT id, total(total) FROM Orders;
CREATE ALGORITHM = MERGE SQL SECURITY INVOKER VIEW total AS SELECT SUM(amount) AS n FROM z_base;
CREATE VIEW big AS SELECT id, total FROM Orders WHERE total > 9 WITH LOCAL CHECK OPTION;
CREATE TRIGGER a_second BEFORE INSERT ON Orders FOR EACH ROW SET NEW.trail = CONCAT(NEW.trail, 2);
CREATE TRIGGER z_first BEFORE INSERT ON Orders FOR EACH ROW PRECEDES a_second
    SET NEW.trail = CONCAT(NEW.trail, 1);
CREATE EVENT sweep ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01' DISABLE COMMENT 'nightly'
    DO DELETE FROM Orders WHERE total < 0;
SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES';
DELIMITER $$
CREATE PROCEDURE total() COMMENT 'a \ b'
BEGIN
    -- joins, in this mode
    SELECT 1||2, '\', COUNT("id") FROM Orders;
END $$
DELIMITER ;
SET NAMES latin1, sql_mode = '';
CREATE PROCEDURE legacy() SELECT HEX('é');
CREATE PROCEDURE broken() SELECT * FROM long_gone;
"""

_QUERIES = {
    "ROUTINES WHERE ROUTINE_SCHEMA": "ROUTINE_NAME, ROUTINE_TYPE, ROUTINE_DEFINITION, DEFINER, "
    "DTD_IDENTIFIER, IS_DETERMINISTIC, SQL_DATA_ACCESS, SECURITY_TYPE, CONCAT(SQL_MODE), "
    "ROUTINE_COMMENT, CHARACTER_SET_CLIENT, COLLATION_CONNECTION, DATABASE_COLLATION",
    "PARAMETERS WHERE SPECIFIC_SCHEMA": "SPECIFIC_NAME, ROUTINE_TYPE, ORDINAL_POSITION, "
    "PARAMETER_MODE, PARAMETER_NAME, DTD_IDENTIFIER, COLLATION_NAME",
    "VIEWS WHERE TABLE_SCHEMA": "TABLE_NAME, CHECK_OPTION, IS_UPDATABLE, DEFINER, SECURITY_TYPE, "
    "REPLACE(VIEW_DEFINITION, CONCAT('`', DATABASE(), '`.'), ''), COLLATION_CONNECTION",
    "TRIGGERS WHERE TRIGGER_SCHEMA": "TRIGGER_NAME, EVENT_MANIPULATION, EVENT_OBJECT_TABLE, "
    "ACTION_ORDER, ACTION_STATEMENT, ACTION_TIMING, CONCAT(SQL_MODE), DEFINER, COLLATION_CONNECTION",
    "EVENTS WHERE EVENT_SCHEMA": "EVENT_NAME, DEFINER, TIME_ZONE, EVENT_DEFINITION, EXECUTE_AT, "
    "INTERVAL_VALUE, INTERVAL_FIELD, CONCAT(SQL_MODE), STARTS, ENDS, STATUS, ON_COMPLETION, "
    "EVENT_COMMENT, COLLATION_CONNECTION",
    "COLUMNS WHERE TABLE_SCHEMA": "TABLE_NAME, COLUMN_NAME, ORDINAL_POSITION, COLUMN_TYPE",
}
_BOOKKEEPING = ("alembic_version", "lk_objects", "lk_log", "lk_version", "lk_dropped_grants")


def _is_bookkeeping(name):
    return name in (*_BOOKKEEPING, "lk_grants", "lk_steps", "lk_tables", "lk_environment")


def described(sandbox, *, with_times=False):
    """A set of rows, which is equal for two databases that behave alike."""
    rows = set()
    for source, columns in _QUERIES.items():
        if with_times and source.startswith(("ROUTINES", "TRIGGERS", "EVENTS")):
            columns += ", CREATED"
        found = sandbox.sql(f"SELECT {columns} FROM information_schema.{source} = DATABASE()")
        rows |= {(source.split()[0], *row) for row in found if not _is_bookkeeping(row[0])}
    return rows


def load(sandbox, script=SHOP):
    sandbox.tool("mysql", "--comments", stdin=script)
    return sandbox
