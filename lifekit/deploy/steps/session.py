"""Give a resumed file the variables, settings and temporary tables that it had, or stop it.

Constants are simply set again. The rest is saved when a statement fails, since the connection is
still there then. What neither way brings back is lost, and a statement that needs it is not run.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress

from mysql.connector import FieldType

from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.database.client import Client
from lifekit.deploy.database.step_records import Saved
from lifekit.deploy.steps.vanished import users_of_vanished_programs
from lifekit.errors import DeployError
from lifekit.sql import expansion as state
from lifekit.sql.blocks import Fragment
from lifekit.sql.expansion import LAST_INSERT_ID, PREPARED, TEMPORARY, Expansion
from lifekit.sql.lexer import quote, scan, unquote
from lifekit.sql.set_list import set_list
from lifekit.sql.statement import UNKNOWN, Effect, Statement
from lifekit.sql.variables import SETTING, variables_in

Traced = tuple[Statement, Expansion]

_RESULTS = {state.ROW_COUNT, state.FOUND_ROWS, state.WARNINGS}
_PURE_FUNCTIONS = {
    *("concat", "concat_ws", "if", "ifnull", "coalesce", "nullif", "replace", "repeat", "quote"),
    *("cast", "convert", "hex", "unhex", "sha2", "md5", "lower", "upper", "database", "schema"),
}
_VOLATILE = re.compile(r"\b(select|current_\w+|utc_\w+|localtime\w*|timestamp|value|global)\b")
_FLEETING = {SETTING + name for name in ("timestamp", "insert_id", "gtid_next", "gtid_purged")}
_SEEDS = {f"{SETTING}rand_seed{n}" for n in (1, 2)}  # each RAND() moves them on
# Of MariaDB's sequences.
_NEXT_VALUE = re.compile(r"\bnextval\b|\bnext\s++value\s++for\b")
_LAST_VALUE = re.compile(
    r"(?i)\blastval\s*+\([^()]++\)|\bprevious\s++value\s++for\s++[\w$`.]++|[\w$`.]+\.currval\b"
)
_NO_SETTINGS = re.compile(r"_database$|^(rand_seed\d|timestamp|insert_id|gtid_\w+|pseudo_\w+)$")
# As the server writes a value out for us: NULL, a number, or bytes in a character set.
_VALUE = re.compile(r"NULL|ON|OFF|[-+.\de]+|_\w+ X'[\dA-F]*' COLLATE `\w+`")
_SAVED_NAME = re.compile(r"@[\w$.]+|@`[^`]+`|@@SESSION\.\w+|LAST_INSERT_ID\(\)")
_LISTS_OF_VARIABLES = (
    "SELECT VARIABLE_NAME FROM information_schema.USER_VARIABLES",
    "SELECT VARIABLE_NAME FROM performance_schema.user_variables_by_thread "
    "WHERE THREAD_ID = PS_CURRENT_THREAD_ID()",
)


class StepSession:
    def __init__(self, client: Client, record_id: int, file: Iterable[Statement]) -> None:
        self._client, self._prefix, self._file = client, f"lk_kept_{record_id}_", file
        self.lost: set[str] = set()

    def rebuild(self, ran: Sequence[Traced], saved: Saved) -> None:
        """Restore the session of an earlier connection, which has run the statements `ran`."""
        client = self._client
        again, self.lost = _to_run_again(ran, self._file)
        self.lost -= {TEMPORARY + name for name in saved.temporary if self._bring_back(name)}
        for statement, expansion in again:
            try:
                client.send(statement.data)
            except REFUSALS:  # what a PREPARE names may be gone
                self.lost |= expansion.assigns
        for name, value in saved.values.items():
            if not (_SAVED_NAME.fullmatch(name) and _VALUE.fullmatch(value)):
                raise DeployError("The saved session of this step is damaged. Add --resume forget.")
            is_id = name == LAST_INSERT_ID
            client.send(f"DO LAST_INSERT_ID({value})" if is_id else f"SET {name} = {value}")
        self.lost -= saved.values.keys()
        for name, text in saved.prepared.items():
            with suppress(*REFUSALS):
                client.send(f"SET @lk_text = _utf8mb4 X'{text.encode().hex()}'")
                client.send(f"PREPARE {quote(name)} FROM @lk_text")
                self.lost.discard(PREPARED + name)
        for statement in _still_in_force([each for each, _ in ran], saved.opener):
            client.send(statement.data)

    def require(self, statement: Statement, expansion: Expansion) -> None:
        """Stop a statement that needs something that is lost."""
        needed = expansion.needs & self.lost
        for name in [each for each in self.lost if each.startswith(TEMPORARY)]:
            table = name.removeprefix(TEMPORARY)
            users = [each for each in expansion.statements if each.mentions(table)]
            if users and users[0].verb == "DROP":
                self._client.send(f"CREATE TEMPORARY TABLE {quote(table)} (n INT PRIMARY KEY)")
                self.lost.discard(name)
            elif users and name not in expansion.defines:
                needed.add(name)
        for each in (each for each in expansion.statements if each.verb in ("DEALLOCATE", "DROP")):
            is_prepared = (cursor := each.cursor()).accept("DEALLOCATE PREPARE", "DROP PREPARE")
            if is_prepared and PREPARED + (name := cursor.name()[1].lower()) in self.lost - needed:
                self._client.send(f"PREPARE {quote(name)} FROM 'DO 0'")
        if not expansion.is_complete or any(
            UNKNOWN in each.text for each in expansion.statements[1:]
        ):
            needed |= {each for each in self.lost if each.startswith("@")}
        for each in (each for each in expansion.statements if not _NEXT_VALUE.search(each.code)):
            for found in _LAST_VALUE.finditer(each.text) if _LAST_VALUE.search(each.code) else ():
                if self._client.rows(f"SELECT {found[0]} LIMIT 1") == [(None,)]:
                    needed.add(found[0])
        if statement.verb != "SET":
            needed |= {each for each in self.lost if each.startswith(SETTING)}
        may_ask = LAST_INSERT_ID in needed and not expansion.needs & _RESULTS
        if may_ask and self._client.rows("SELECT LAST_INSERT_ID() LIMIT 1") != [("0",)]:
            self.lost.discard(LAST_INSERT_ID)  # an INSERT of this run has set it
            needed.discard(LAST_INSERT_ID)
        if needed:
            names = ", ".join(sorted(each.replace(SETTING, "@@") for each in needed))
            raise LostStateError(
                f"This needs {names}, which ended with an earlier run's connection, so it was "
                "not run. Put statements that make that again above it, or write the value in."
            )
        self.lost -= expansion.defines

    def save(
        self, ran: Sequence[Traced], undone: Sequence[Traced], texts: Iterable[tuple[str, str]]
    ) -> Saved:
        """What a rerun needs of this session, after a rollback of the statements `undone`.

        `ran` are the statements before those, and `texts` are the prepared statements' texts.
        """
        again, wanted = _to_run_again(ran, self._file)
        constant = {n for s, each in again if _is_constant(s, each) for n in each.assigns} - wanted
        changed = {name for _, each in undone for name in each.assigns}
        wanted |= {name for _, each in again for name in each.assigns} - constant
        if not all(each.is_complete for _, each in undone):
            changed |= {name for each, _ in undone for name in variables_in(each.code)}
        saved, client = Saved(), self._client
        distorting = ("character_set_results", "sql_select_limit", "sql_mode", "autocommit")
        values = {SETTING + name: self._value_of(SETTING + name) for name in distorting}
        client.send("SET autocommit = 1, character_set_results = NULL, sql_select_limit = DEFAULT")
        names = {n for n in wanted if n.startswith("@")} | self._listed_state() | {LAST_INSERT_ID}
        left_out = constant | changed | self.lost | _FLEETING | _SEEDS
        values |= {n: self._value_of(n) for n in sorted(names - left_out - values.keys())}
        saved.values = {n: v for n, v in sorted(values.items()) if v and n not in left_out}
        saved.prepared = {
            name.removeprefix(PREPARED): text
            for name, text in texts
            if name in wanted - left_out and UNKNOWN not in text
        }
        tables = [n.removeprefix(TEMPORARY) for n in wanted - left_out if n.startswith(TEMPORARY)]
        saved.temporary = [name for name in tables if self._keep(name, undone)]
        return saved

    def copy_of(self, table: str) -> str:
        return self._prefix + hashlib.sha256(table.encode()).hexdigest()[:8]

    def _listed_state(self) -> set[str]:
        """The variables that the server can list, and the settings that differ from its own."""
        client, names = self._client, set[str]()
        for query in _LISTS_OF_VARIABLES:
            with suppress(*REFUSALS):
                names |= variables_in(" ".join(f"@{quote(n)}" for (n,) in client.rows(query)))
        usual = {row[0]: row[1] for row in client.rows("SHOW GLOBAL VARIABLES")}
        for name, value in client.rows("SHOW SESSION VARIABLES"):
            if usual.get(name, value) != value and not _NO_SETTINGS.search(name):
                with suppress(*REFUSALS):  # some cannot be set
                    client.send(f"SET {SETTING}{name} = {SETTING}{name}")
                    names.add(SETTING + name)
        return names

    def _value_of(self, name: str) -> str | None:
        """A variable's value as an SQL literal, or None if it cannot be read whole."""
        text = f"HEX({name}), CHARSET({name}), COLLATION({name})"
        with suppress(UnicodeError, *REFUSALS):
            (result,) = self._client.send(f"SELECT {name}, {text} LIMIT 1", 1).results
            value, *as_text = result.rows[0]
            if value is None:
                return "NULL"
            if result.types[0] in FieldType.get_number_types():
                is_float = result.types[0] == FieldType.DOUBLE and b"e" not in value
                return value.decode() + "e0" * is_float
            if None not in as_text:
                digits, charset, collation = (each.decode() for each in as_text if each is not None)
                return f"_{charset} X'{digits}' COLLATE `{collation}`"
        return None

    def _keep(self, table: str, undone: Sequence[Traced]) -> bool:
        """Copy a temporary table into a lasting one."""
        client, copy = self._client, self.copy_of(table)
        with suppress(*REFUSALS):
            shown = client.rows(f"SHOW CREATE TABLE {quote(table)}")[0][1]
            writes = (s for _, e in undone for s in e.statements if s.effect is not Effect.READS)
            is_spoilt = "ENGINE=InnoDB" not in shown and any(s.mentions(table) for s in writes)
            if shown.startswith("CREATE TEMPORARY") and not is_spoilt:
                client.send(f"DROP TABLE IF EXISTS {copy}")
                self._copy(quote(table), "TABLE", copy)
                return True
        return False

    def _bring_back(self, table: str) -> bool:
        with suppress(*REFUSALS):
            self._copy(self.copy_of(table), "TEMPORARY TABLE", quote(table))
            return True
        return False

    def _copy(self, source: str, kind: str, copy: str) -> None:
        client = self._client
        columns = client.rows(f"SHOW COLUMNS FROM {source}")
        stored = ", ".join(quote(c[0]) for c in columns if not re.search("VIRTUAL|STORED", c[5]))
        client.send("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'")
        try:
            client.send(f"CREATE {kind} {copy} LIKE {source}")
            client.send(f"INSERT INTO {copy} ({stored}) SELECT {stored} FROM {source}")
            shown = client.rows(f"SHOW CREATE TABLE {source}")[0][1]
            if counter := re.search(r"(?m)^\).*? (AUTO_INCREMENT=\d+)", shown):
                client.send(f"ALTER TABLE {copy} {counter[1]}")
        finally:
            client.send("SET sql_mode = DEFAULT")


class LostStateError(DeployError):
    """A statement was not sent, for want of something that an earlier connection held."""


def _to_run_again(
    ran: Sequence[Traced], file: Iterable[Statement]
) -> tuple[list[Traced], set[str]]:
    """The statements that give the same state if they run again, and the state that none gives."""
    unseen = {at for at, (_, each) in enumerate(ran) if not each.is_complete}
    unseen |= users_of_vanished_programs([each for _, each in ran])
    # A program whose text is not at hand may have set any variable that the file names.
    named = {n for each in file for n in variables_in(each.code)} if unseen else set()
    variables = {name for name in named if not name.startswith(SETTING)}
    changes = [at for at, (_, each) in enumerate(ran) if _may_change_data(each) or at in unseen]
    again: list[Traced] = []
    lost = set(_RESULTS) if ran else set()
    server_wide = {
        n for s, _ in ran if s.verb == "SET" and s.effect is Effect.COMMITS for n in _settings_in(s)
    }
    for at, (statement, expansion) in enumerate(ran):
        is_fresh = not changes or at > changes[-1]
        uses_lost = expansion.needs & (lost | server_wide) or any(
            statement.mentions(n.removeprefix(TEMPORARY)) for n in lost if n.startswith(TEMPORARY)
        )
        is_one_off = SETTING + "insert_id" in expansion.assigns and not is_fresh
        is_setting = statement.verb == "SET" and not expansion.assigns and _lasts(statement)
        is_same = is_fresh or (_is_constant(statement, expansion) and not is_one_off)
        is_harmless = not _may_change_data(expansion) or _only_sets(statement, expansion)
        if (expansion.assigns or is_setting) and is_same and is_harmless and not uses_lost:
            again.append((statement, expansion))
            lost -= expansion.defines - _RESULTS
            continue
        lost |= expansion.assigns - (_FLEETING if is_one_off else set())
        lost |= variables if at in unseen else set()
        if statement.verb == "DROP" and statement.mentions("table"):
            lost -= {n for n in lost if statement.mentions(n.removeprefix(TEMPORARY))}
    return again, lost


def _may_change_data(expansion: Expansion) -> bool:
    return bool(expansion.effects - {Effect.READS}) or not expansion.is_complete


def _only_sets(statement: Statement, expansion: Expansion) -> bool:
    """Whether it is like SET autocommit, which has nothing to commit on a new connection."""
    return statement.verb == "SET" and expansion.effects == {Effect.TRANSACTION}


def _is_constant(statement: Statement, expansion: Expansion) -> bool:
    is_plain = len(expansion.statements) == 1 and not expansion.assigns & _SEEDS
    if statement.verb not in ("SET", "PREPARE") or not is_plain:
        return False
    functions = set(re.findall(r"(\w++)\s*+\(", statement.code))
    values = re.sub(r"@[\w$.]++(?<!timestamp)|\btimestamp\s*+=", "", statement.code)
    return functions <= _PURE_FUNCTIONS and not _VOLATILE.search(values)


def _lasts(statement: Statement) -> bool:
    return bool(statement.cursor().accept("SET SESSION TRANSACTION", "SET ROLE"))


def _settings_in(statement: Statement) -> Set[str]:
    """The settings that a SET names, in whatever scope."""
    assignments = set_list(Fragment(scan(statement.text, statement.sql_mode)))
    return {SETTING + unquote(target.tokens[-1][0]).lower() for target, _ in assignments}


def _still_in_force(ran: Sequence[Statement], opener: int | None) -> list[Statement]:
    """The statements to send again for a table lock or a transaction that was open."""
    found: list[Statement] = []
    for statement in ran:
        if statement.verb in ("LOCK", "UNLOCK", "START", "BEGIN") and not statement.is_compound:
            found = [statement] if statement.verb == "LOCK" else []
    for statement in reversed(ran):
        if statement.verb != "SET":
            break
        found += [statement] if statement.cursor().accept("SET TRANSACTION") else []
    return found + ([] if opener is None else [ran[opener]])
