"""Seeded files of steps, in which a statement that is skipped, repeated or misread leaves a trace."""

import random

MISTAKES = (
    "UPDATE books SET prize = 1",
    "INSERT INTO books (id) VALUES (700), (1)",
    "ALTER TABLE books ADD title INT",
    "SELECT FROM books",
    "SIGNAL SQLSTATE '45000'",
    "CALL no_such_helper()",
)
CORRECTION = "DO 0"


class Script:
    def __init__(self, seed, *, is_mariadb, has_mistake=False):
        self._random, self._names = random.Random(seed), 0
        self._values = ["7", "'it''s; é'"]  # expressions that mean something by now
        self._is_mariadb = is_mariadb
        parts = (self.rows, self.variable, self.transaction, self.lock, self.temporary)
        parts += (self.prepared, self.helper, self.mode, self.table, self.counts, self.trigger)
        self.statements = []
        for _ in range(self._random.randint(2, 5)):
            self.statements += self._random.choice(parts)()
        self.statements += [self._remark(value) for value in self._values[2:][-3:]]
        self.mistake = None
        if has_mistake:
            self.mistake = self._random.randrange(len(self.statements))
            self.statements.insert(self.mistake, self._random.choice(MISTAKES))

    def text(self, *, corrected=False):
        lines = []
        for number, statement in enumerate(self.statements):
            if corrected and number == self.mistake:
                statement = CORRECTION
            is_block = "BEGIN " in statement
            lines.append(
                f"DELIMITER //\n{statement}//\nDELIMITER ;" if is_block else f"{statement};"
            )
        return "\n".join(lines)

    def _one(self, *choices):
        return self._random.choice(choices)

    def _name(self, stem):
        self._names += 1
        return f"{stem}{self._names}"

    def _remark(self, value=None):
        return f"INSERT INTO remarks (said) VALUES ({value or self._one(*self._values)})"

    def rows(self):
        return [
            self._one(
                self._remark(),
                f"UPDATE books SET price = price + {self._random.randint(1, 9)}",
                "INSERT INTO loans SELECT MAX(id) + 1 FROM loans",
                "DELETE FROM loans WHERE id > 5 ORDER BY id LIMIT 1",
                "UPDATE tally SET n = n + 1 WHERE id = 1",
            )
        ]

    def variable(self):
        name = self._name("@v")
        statement = self._one(
            f"SET {name} = {self._one('2.50', '1e3', 'NULL', chr(39) + 'ß' + chr(39))}",
            f"SET {name} = CONCAT({self._one(*self._values)}, '+')",
            f"SET {name} = (SELECT SUM(price) FROM books)",
            f"SELECT COUNT(*) INTO {name} FROM remarks",
            f"SELECT {name} := MAX(id) FROM loans",
        )
        self._values.append(name)
        return [statement, *self.rows()]

    def transaction(self):
        work = [
            each for _ in range(2) for each in self._one(self.rows, self.counts, self.variable)()
        ]
        end = self._one("COMMIT", "ROLLBACK")
        return self._one(
            [self._one("START TRANSACTION", "BEGIN"), *work, end],
            [
                "START TRANSACTION",
                *work,
                f"{end} AND CHAIN",
                *self.rows(),
                self._one("COMMIT", "ROLLBACK"),
            ],
            ["SET autocommit = 0", *work, end, *self.rows(), "SET autocommit = 1"],
            ["BEGIN", *self.rows(), "SAVEPOINT s", *work, "ROLLBACK TO s", "COMMIT"],
            ["BEGIN", *work, *self.table(), end],
            ["SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN", *work, end],
        )

    def counts(self):
        name = self._name("@n")
        self._values.append(name)
        return self._one(
            ["UPDATE books SET shelf = 4 WHERE id < 3", f"SET {name} = ROW_COUNT()"],
            ["UPDATE books SET price = 9.5", f"GET DIAGNOSTICS {name} = ROW_COUNT"],
            ["INSERT IGNORE INTO books (id) VALUES (1), (2)", f"SET {name} = @@warning_count"],
            ["SELECT id FROM books", f"SET {name} = FOUND_ROWS()"],
            [self._remark(), f"SELECT LAST_INSERT_ID() = MAX(id) INTO {name} FROM remarks"],
        )

    def lock(self):
        keys = ["/*!40000 ALTER TABLE remarks DISABLE KEYS */"] * self._one(0, 1)
        return ["LOCK TABLES remarks WRITE", *keys, self._remark(), self._remark(), "UNLOCK TABLES"]

    def temporary(self):
        name = self._name("scratch")
        return [
            f"CREATE TEMPORARY TABLE {name} (id INT PRIMARY KEY) SELECT id, price FROM books",
            *self._one(self.rows, self.table)(),
            f"UPDATE {name} SET price = price * 2",
            f"INSERT INTO remarks (said) SELECT SUM(price) FROM {name}",
            *[f"DROP TEMPORARY TABLE {name}"] * self._one(0, 1),
        ]

    def prepared(self):
        name, column = self._name("p"), self._name("c")
        if self._one(True, False):
            return [
                f"SET @sql = IF((SELECT COUNT(*) FROM books) > 1, 'ALTER TABLE books ADD {column} INT', 'DO 0')",
                f"PREPARE {name} FROM @sql",
                f"EXECUTE {name}",
                f"DEALLOCATE PREPARE {name}",
            ]
        self._values.append(f"@{name}")
        return [
            f"PREPARE {name} FROM 'SELECT SUM(price) INTO @{name} FROM books'",
            *self.rows(),
            f"EXECUTE {name}",
            *self.rows(),
        ]

    def helper(self):
        name = self._name("helper")
        body, leaves = self._one(
            ("UPDATE books SET price = price * 2; SELECT 1", None),
            (f"SELECT MAX(price) INTO @{name} FROM books", f"@{name}"),
            ("SET time_zone = '+05:00'", "FROM_UNIXTIME(0)"),
            ("START TRANSACTION; UPDATE books SET price = price + 1; COMMIT", None),
            (f"SET @s = 'ALTER TABLE books ADD {name} INT'; PREPARE s FROM @s; EXECUTE s", None),
            (
                "REPEAT UPDATE books SET shelf = 9 WHERE id < 3; UNTIL ROW_COUNT() = 0 END REPEAT",
                None,
            ),
        )
        self._values += [leaves] if leaves else []
        if self._is_mariadb and self._one(True, False):
            return [f"BEGIN NOT ATOMIC {body}; END", *self.rows()]
        return [
            f"CREATE PROCEDURE {name}() BEGIN {body}; END",
            f"CALL {name}()",
            *self.rows(),
            *[f"DROP PROCEDURE {name}"] * self._one(0, 1),
        ]

    def trigger(self):
        name = self._name("watch")
        self._values.append(f"@{name}")
        return [
            f"CREATE TRIGGER {name} AFTER UPDATE ON books FOR EACH ROW SET @{name} = NEW.price",
            "UPDATE books SET price = price + 3 WHERE id = 2",
            f"DROP TRIGGER {name}",
        ]

    def mode(self):
        return self._one(
            ["SET sql_mode = 'PIPES_AS_CONCAT'", self._remark("1 || 2"), "SET sql_mode = DEFAULT"],
            [
                "SET @mode = @@sql_mode",
                "SET sql_mode = CONCAT(@@sql_mode, REVERSE('SEPACSE_HSALSKCAB_ON,'))",
                self._remark(r"'a\n'"),
                self._remark(r"'D:\'"),
                "SET sql_mode = @mode",
                self._remark(r"'b\n\';'"),
            ],
            ["SET time_zone = '-03:00'", *self.rows(), self._remark("FROM_UNIXTIME(86400)")],
            ["SET NAMES latin1", self._remark("'é'"), "SET NAMES utf8mb4"],
            ["SET div_precision_increment = 1", *self.rows(), self._remark("2 / 3")],
        )

    def table(self):
        name = self._name("t")
        return self._one(
            [f"ALTER TABLE books ADD {name} INT DEFAULT 3"],
            [f"CREATE INDEX {name} ON books (shelf, title)"],
            [
                f"CREATE TABLE {name} (id INT PRIMARY KEY)",
                f"INSERT INTO {name} SELECT id FROM books",
            ],
            [f"CREATE TABLE {name} LIKE books", f"RENAME TABLE {name} TO {name}_new"],
            [f"CREATE TABLE {name} LIKE loans", f"DROP TABLE {name}"],
        )
