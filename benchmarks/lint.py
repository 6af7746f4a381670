"""Mistakes planted in Kea's schema and in `sys`, and how many of them lint finds."""

import random
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import heading, row, session_on
from benchmarks.shop import piped
from lifekit.deploy import runner
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.lint import lint
from lifekit.deploy.settings import Settings
from lifekit.errors import LifekitError
from lifekit.lint.report import Report
from lifekit.server import LocalServer
from lifekit.sql.calls import signature_of
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import scan

_EACH = 4  # of every kind, in each schema
_HELPERS = """
CREATE TABLE planted (a INT, b INT);
CREATE TABLE planted_types (code VARCHAR(9) COLLATE utf8mb4_unicode_ci UNIQUE, rent DECIMAL(9, 2));
CREATE PROCEDURE planted_out(OUT a INT) SET a = 1;
CREATE PROCEDURE planted_select() SELECT 1;
CREATE PROCEDURE planted_commit() COMMIT;
"""
_ANY, _INNER = (Kind.PROCEDURE, Kind.FUNCTION, Kind.TRIGGER), (Kind.FUNCTION, Kind.TRIGGER)
# An edit at a random place where the pattern fits. Comments and strings are left alone.
_EDITS = {
    "a table is misspelt": (r"\b(?:FROM|JOIN|INSERT INTO|UPDATE)\s+(?:TABLES)\b", r"\g<0>_x"),
    "a column is misspelt": (r"(?:\bWHERE\s+|\bAND\s+|\w\.)(?:COLUMNS)\b(?=\s*=)", r"\g<0>_x"),
    "a procedure is misspelt": (r"\bCALL\s+[\w.]+", r"\g<0>_x"),
    "an argument too many": (r"\bCALL\s+[\w.]+\s*\((?!\s*\))", r"\g<0>@a, "),
    "a value too many": (r"\)\s*VALUES\s*\(", r"\g<0>1, "),
    "a column too many before INTO": (r"\sINTO\s+[@\w]+\s+FROM\b", r", 1\g<0>"),
    "a cursor is not opened": (r"\bOPEN\s+\w+;", "DO 0;"),
    "the last RETURN is conditional": (
        r"\bRETURN\b[^;]*;(?=\s*END\s*$)",
        r"IF @a THEN \g<0> END IF;",
    ),
}
# A statement that is put before the body.
_ADDITIONS = {
    "a literal for OUT": ("CALL planted_out(1)", _ANY),
    "a result set is reached": ("CALL planted_select()", _INNER),
    "a COMMIT is reached": ("CALL planted_commit()", _INNER),
    "a function calls itself": ("DO {itself}", (Kind.FUNCTION,)),
    "a trigger writes its table": ("DELETE FROM {table} WHERE @a", (Kind.TRIGGER,)),
    "dynamic SQL, as a literal": ("PREPARE s FROM 'SELECT c FROM planted'", (Kind.PROCEDURE,)),
    "dynamic SQL, put together": (
        "SET @s = CONCAT('SELECT c ', 'FROM planted'); PREPARE s FROM @s",
        (Kind.PROCEDURE,),
    ),
    "a column of INSERT ... SELECT": ("INSERT INTO planted SELECT a, c FROM planted", _ANY),
    "the count of INSERT ... SELECT": ("INSERT INTO planted SELECT a FROM planted", _ANY),
    "the count of SELECT * INTO": ("SELECT * INTO @a FROM planted", _ANY),
    "a collation clashes": (
        "DECLARE v CHAR(9) CHARSET utf8mb4; DELETE FROM planted_types WHERE code = v",
        _ANY,
    ),
    "a literal is too long": ("DECLARE v CHAR(1); SET v = 'ab'", _ANY),
    "digits are lost": ("DECLARE v INT; SELECT rent INTO v FROM planted_types", _ANY),
    "a number for indexed text": ("DELETE FROM planted_types WHERE code = 1", _ANY),
    "= NULL": ("DELETE FROM planted WHERE a = NULL", _ANY),
}
_TYPED_RULES = ("lossy-assignment", "number-for-text", "null-comparison")
_ON_MYSQL = {
    "a temporary table is opened twice": (
        "CREATE TEMPORARY TABLE twice (a INT); DO (SELECT 1 FROM twice, twice AS b)",
        _ANY,
    )
}
_VALID = (
    "BEGIN DECLARE f TEXT; SELECT FORMAT(a, f) FROM planted GROUP BY FORMAT(a, f); END",
    "CREATE TEMPORARY TABLE i (a INT); CREATE INDEX k ON i (a); SELECT a FROM i USE INDEX (k)",
    "CREATE TEMPORARY TABLE e SELECT a + b FROM planted; SELECT `a + b` FROM e",
    "SET sql_mode = ''; SELECT a FROM planted GROUP BY b",
    "IF (SELECT 1 FROM information_schema.TABLES WHERE TABLE_NAME = 'o') THEN TRUNCATE o; END IF",
)
_Plant = Callable[[Definition], str | None]


def run(server: LocalServer) -> None:
    planted, found = Counter[str](), Counter[str]()
    with session_on(server) as session:
        session.run("CREATE DATABASE kea")
        session.run("SET GLOBAL log_bin_trust_function_creators = 1")
    piped(server, "kea", _kea())
    valid = false = 0
    for name in ("kea", "sys"):
        piped(server, name, _HELPERS)
        with session_on(server, name) as session:
            garden = _Garden(Catalog(session), Settings(server.url(name)))
            false += len(garden.faulty())
            rules = Counter(rule for _, rule in garden.own_warnings.elements())
            print(f"Warnings about types in {name} as it is: {dict(rules)}")
            for mistake, plant in garden.mistakes():
                outcomes = garden.trial(plant)
                planted[mistake] += len(outcomes)
                found[mistake] += sum(outcomes)
            for statement in _VALID:
                outcomes = garden.trial(_adding(statement, (Kind.PROCEDURE,)))
                valid, false = valid + len(outcomes), false + sum(outcomes)
    heading("mistake", "planted", "found")
    for mistake, count in planted.items():
        row(mistake, count, found[mistake])
    row("all", planted.total(), found.total())
    print(f"\n{false} false findings, in both schemas as they are and {valid} valid additions.")


def _kea() -> str:
    with tempfile.TemporaryDirectory() as folder:
        fetch = "apt-get download kea-admin && dpkg -x kea-admin*.deb ."
        subprocess.run(fetch, shell=True, cwd=folder, check=True, capture_output=True)
        return next(Path(folder).rglob("dhcpdb_create.mysql")).read_text()


class _Garden:
    def __init__(self, catalog: Catalog, settings: Settings) -> None:
        self._catalog, self._settings, self._random = catalog, settings, random.Random(1)
        lives = (live for live in catalog.snapshot() if live.kind in _ANY)
        self.own_warnings = self._typed_warnings(runner.inspect(settings, runner.MIGRATIONS, lint))
        self._programs = [o.definition for o in lives if o.definition and "planted" not in o.name]

    def faulty(self) -> set[str]:
        report = runner.inspect(self._settings, runner.MIGRATIONS, lint)
        new_warnings = self._typed_warnings(report) - self.own_warnings
        return {finding.name for finding in report.findings} | {name for name, _ in new_warnings}

    def _typed_warnings(self, report: Report) -> Counter[tuple[str, str]]:
        return Counter((w.name, w.rule) for w in report.warnings if w.rule in _TYPED_RULES)

    def mistakes(self) -> Iterator[tuple[str, _Plant]]:
        columns = self._catalog.session.rows(
            "SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS "
            "WHERE TABLE_SCHEMA IN (DATABASE(), 'performance_schema')"
        )
        tables, names = ("|".join(map(re.escape, set(each))) for each in zip(*columns, strict=True))
        for mistake, (pattern, new) in _EDITS.items():
            pattern = pattern.replace("TABLES", rf"(?:\w+\.)?(?:{tables})").replace(
                "COLUMNS", names
            )
            yield mistake, self._editing(re.compile(pattern, re.IGNORECASE), new)
        for mistake, how in (_ADDITIONS | ({} if self._catalog.is_mariadb else _ON_MYSQL)).items():
            yield mistake, _adding(*how)

    def trial(self, plant: _Plant) -> list[bool]:
        """For each of a few programs, whether lint faults it afterwards."""
        chosen: list[Definition] = []
        for program in self._random.sample(self._programs, len(self._programs)):
            if len(chosen) < _EACH and (rest := plant(program)):
                with suppress(LifekitError):  # the server itself refuses that
                    self._put(replace(program, rest=rest))
                    chosen.append(program)
                    continue
                self._put(program)
        faulty = self.faulty()
        for program in chosen:
            self._put(program)
        return [program.name in faulty for program in chosen]

    def _editing(self, pattern: re.Pattern[str], new: str) -> _Plant:
        def plant(program: Definition) -> str | None:
            text, ends = program.rest, {token.end() for token in scan(program.rest)}
            if not (places := [each for each in pattern.finditer(text) if each.end() in ends]):
                return None
            place = self._random.choice(places)
            return text[: place.start()] + place.expand(new) + text[place.end() :]

        return plant

    def _put(self, program: Definition) -> None:
        self._catalog.sender.run(KINDS[program.kind].drop(program.name))
        self._catalog.sender.run(program.with_definer(None).statement(), program.context)


def _adding(statement: str, kinds: tuple[Kind, ...]) -> _Plant:
    def plant(program: Definition) -> str | None:
        if program.kind not in kinds:
            return None
        body, names = KINDS[program.kind].body(program), {}
        if program.kind is Kind.TRIGGER:
            names["table"] = program.trigger.table
        else:
            arguments = ", ".join(["NULL"] * len(signature_of(program).parameters))
            names["itself"] = f"{program.name}({arguments})"
        head = program.rest[: program.rest.rindex(body)]
        return f"{head}BEGIN {statement.format(**names)};\n{body}\n; END"

    return plant
