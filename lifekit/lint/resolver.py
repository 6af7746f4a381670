"""Ask the server about one fragment of a program."""

from collections.abc import Container, Iterator
from dataclasses import replace

from lifekit.db.diagnosis import NO_SUCH_TABLE, REFUSALS, error_number, server_message
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import TRIAL
from lifekit.deploy.database.statements import PINNED
from lifekit.errors import AccessDeniedError
from lifekit.lint.extra_checks import ExtraChecks
from lifekit.lint.false_alarms import name_in_error
from lifekit.lint.live_types import LiveTypes
from lifekit.lint.mock_tables import MockTables, query_start, select_list
from lifekit.lint.placeholders import row_references, standalone
from lifekit.lint.verdicts import COLLATION_CLASHES, FAULTS, Doubt, Verdict
from lifekit.lint.write_guard import WriteGuard
from lifekit.sql.anatomy import Cursor
from lifekit.sql.blocks import Fragment, split
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import literal, quote, unquote
from lifekit.sql.nesting import closing, outermost
from lifekit.sql.references import names_used, table_positions
from lifekit.sql.set_list import set_list

_NO_SUCH_DATABASE, _NO_SUCH_KEY, _COUNTS_DIFFER, _REOPENED = 1049, 1176, 1222, 1137
_READ_ONLY, _SYNTAX, _ARGUMENTS_DIFFER = 1792, 1064, 1318
CALLS_A_WRITER = "preparing it could write, through a view that calls a function"
_PREPARABLE = {
    "SELECT",
    "WITH",
    "(",
    "INSERT",
    "REPLACE",
    "UPDATE",
    "DELETE",
    "CALL",
    "DO",
    "TABLE",
}
_NAMES_NOTHING = {"OPEN", "CLOSE", "LEAVE", "ITERATE", "GET", "START", "COMMIT", "ROLLBACK"}
_NAMES_NOTHING |= {"SAVEPOINT", "RELEASE", "DEALLOCATE", "PREPARE", "EXECUTE", "UNLOCK"}


class Resolver:
    def __init__(
        self,
        catalog: Catalog,
        mock_tables: MockTables,
        guard: WriteGuard,
        extra_checks: ExtraChecks,
        faults: Container[int] = FAULTS,
        live_types: LiveTypes | None = None,
    ) -> None:
        """`faults` are the server's errors that count. Any other gives a doubt.

        With `live_types`, the collations of variables are checked too.
        """
        self._faults, self._live_types = faults, live_types
        self._sender, self._mock_tables, self._guard = catalog.sender, mock_tables, guard
        self._extra_checks, self._is_mariadb = extra_checks, catalog.is_mariadb
        self._databases = {name.lower() for (name,) in catalog.session.rows("SHOW DATABASES")}

    def verdicts(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        """The faults and doubts of one fragment. A sound one has none."""
        for verdict in (*self._row_columns(fragment, program), *self._examine(fragment, program)):
            yield verdict.unless_expected()

    def prepare(self, text: str, sql_mode: str | None) -> tuple[int | Doubt, str] | None:
        """Prepare a text. If that fails, return the error's number or a doubt, and a message."""
        if not (error := self._refusal(text, sql_mode)):
            return None
        number, message = error_number(error), server_message(error.__cause__ or error)
        if number == _READ_ONLY:
            return Doubt.UNCHECKED, CALLS_A_WRITER
        if number and number in self._faults:
            return number, message
        return Doubt.DENIED if isinstance(error, AccessDeniedError) else Doubt.UNCHECKED, message

    def syntax(self, dynamic: Fragment, sql_mode: str | None) -> Iterator[Verdict]:
        """A fault if dynamic SQL has a syntax error, which CREATE does not check."""
        if (error := self._refusal(dynamic.text, sql_mode)) and error_number(error) == _SYNTAX:
            near = server_message(error.__cause__ or error).partition(" near ")[2]
            message = f"Its dynamic SQL has a syntax error near {near}"
            yield Verdict(dynamic, message, _SYNTAX, "dynamic-syntax", "syntax").unless_expected()

    def is_stored(self, function: str) -> bool:
        """Whether the name means a stored function, and no built-in one."""
        if self._is_mariadb:
            return function not in self._extra_checks.built_in
        error = self._refusal(f"DO {quote(function)}({', '.join(['0'] * 200)})", None)
        return error is not None and error_number(error) == _ARGUMENTS_DIFFER

    def _refusal(self, text: str, sql_mode: str | None) -> Exception | None:
        context = PINNED if sql_mode is None else PINNED._replace(sql_mode=sql_mode)
        text = self._guard.to_prepare(text, context.sql_mode)
        try:
            self._sender.run(f"PREPARE {TRIAL} FROM {literal(text, context.sql_mode)}", context)
        except REFUSALS as error:
            return error
        return None

    def _examine(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        words = fragment.words
        if not words:
            return
        first = words[0]
        if fragment.is_expression or first in _PREPARABLE:
            verdicts = list(self._resolve(fragment, program))
            yield from verdicts or self._check_further(fragment, program)
        elif first == "RETURN":
            yield from self._examine(fragment.part(1, is_expression=True), program)
        elif first in ("SET", "SIGNAL", "RESIGNAL"):
            for value in _assigned_values(fragment, outermost(words, ["SET"]) + 1):
                yield from self._examine(value, program)
        elif first == "FETCH":
            yield from self._fetch(fragment, program)
        elif first == "CREATE":
            yield from self._create(fragment, program)
        elif first in ("TRUNCATE", "DROP") or words[:2] == ["ALTER", "TABLE"]:
            yield from self._table_exists(fragment, program)
        elif first not in _NAMES_NOTHING:
            yield Verdict(fragment, f"the server cannot prepare {first}", Doubt.UNCHECKED)

    def _resolve(
        self, fragment: Fragment, program: Definition, text: str = ""
    ) -> Iterator[Verdict]:
        """Prepare a fragment. A fault counts only if it occurs with every choice of mock tables."""
        text = text or standalone(fragment, in_trigger=program.kind is Kind.TRIGGER)
        if fragment.is_expression and not any(map(str.isalpha, text[2:])):
            return  # only numbers and placeholders
        mode = program.context.sql_mode
        faults: list[tuple[int | Doubt, str]] = []
        for is_in_place in self._mock_tables.each_combination(tables := names_used(text, mode)[0]):
            if not is_in_place:
                faults.append((Doubt.UNCHECKED, "only running would tell a table's columns"))
            elif fault := self.prepare(text, mode):
                faults.append(fault)
            else:
                return
        outcome, message = next((f for f in faults if isinstance(f[0], Doubt)), faults[0])
        if reason := self._reason_to_doubt(tables, outcome, message):
            outcome, message = Doubt.UNCHECKED, f"{message}, but {reason}"
        yield Verdict(fragment, message, outcome)

    def _reason_to_doubt(self, tables: set[str], outcome: int | Doubt, message: str) -> str | None:
        named = name_in_error(message)
        is_about_a_table = outcome in (NO_SUCH_TABLE, _NO_SUCH_DATABASE)
        if is_about_a_table and named.partition(".")[0] not in self._databases:
            return "that database may be on another server"
        if outcome == NO_SUCH_TABLE and self._mock_tables.may_be_created_dynamically:
            return "dynamic SQL may create it"
        if outcome == _NO_SUCH_KEY and self._mock_tables.creates_index(named):
            return "a program creates that key"
        if outcome == _REOPENED and not self._mock_tables.are_temporary(tables):
            return "only lint's mock of it is temporary"
        return None

    def _check_further(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        for number, message in self._extra_checks.faults(
            fragment, program, self._mock_tables.covers
        ):
            yield Verdict(fragment, message, number)
        if self._live_types and self._live_types.has_several_collations(program, fragment):
            yield from self._collations(fragment, program, self._live_types)
        if self._is_mariadb and fragment.words[0] in ("INSERT", "REPLACE"):
            yield from self._insert_select(fragment, program)
        elif self._is_mariadb and fragment.words[0] in ("SELECT", "WITH"):
            yield from self._select_into(fragment, program)

    def _collations(
        self, fragment: Fragment, program: Definition, types: LiveTypes
    ) -> Iterator[Verdict]:
        """Prepare a fragment again, now with the collation of each text variable."""
        names = []

        def typed(variable: Fragment) -> str | None:
            if stand_in := types.text_stand_in(program, variable):
                names.append(variable.names[-1])
            return stand_in

        text = standalone(fragment, in_trigger=program.kind is Kind.TRIGGER, typed=typed)
        for verdict in self._resolve(fragment, program, text) if names else ():
            if verdict.outcome in COLLATION_CLASHES:
                yield replace(verdict, subject=names[0])

    def _insert_select(self, insert: Fragment, program: Definition) -> Iterator[Verdict]:
        """Check both halves of an INSERT ... SELECT, which MariaDB's PREPARE does not."""
        words, table = [*insert.words, "", ""], min(table_positions(insert.tokens), default=0)
        start = after = table + 1 + 2 * (words[table + 1] == ".")
        if words[after] == "(" and words[after + 1] not in ("SELECT", "WITH"):
            start = closing(words, after) + 1
        if words[start] not in ("SELECT", "WITH", "("):
            return
        tail = (at for at in range(start, len(words)) if words[at : at + 2] == ["DUPLICATE", "KEY"])
        end = min(next(tail, len(words)) - 1, outermost(words, ["RETURNING"], start))
        columns = insert.part(after + 1, start - 1).text or "*"
        target = f"SELECT {columns} FROM {insert.part(table, after).text}"
        query = insert.part(start, end)
        faults = [*self._resolve(insert, program, target), *self._resolve(query, program)]
        yield from (replace(each, fragment=insert) for each in faults)
        if not faults and self._widths_differ(target, query, program):
            yield Verdict(insert, "Column count doesn't match value count", 1136)

    def _select_into(self, select: Fragment, program: Definition) -> Iterator[Verdict]:
        """Check that a SELECT ... INTO has as many variables as columns."""
        words = select.words
        into = outermost(words, ["INTO"])
        if into == len(words) or words[into + 1] in ("OUTFILE", "DUMPFILE"):
            return
        end = outermost(words, ["FROM", "WHERE", "FOR", "LOCK", "LIMIT"], into)
        query = replace(select, tokens=[*select.tokens[:into], *select.tokens[end:]])
        if self._has_other_width(query, len(split(select, into + 1, end)), program):
            message = "The used SELECT statements have a different number of columns"
            yield Verdict(select, message, _COUNTS_DIFFER)

    def _has_other_width(self, query: Fragment, count: int, program: Definition) -> bool:
        if items := select_list(query):
            return len(items) != count
        return self._widths_differ(f"SELECT {', '.join(['NULL'] * count)}", query, program)

    def _widths_differ(self, first: str, query: Fragment, program: Definition) -> bool:
        """Whether two queries differ in their numbers of columns, as a UNION of them shows."""
        second = standalone(query, in_trigger=program.kind is Kind.TRIGGER)
        verdicts = self._resolve(query, program, f"{first} UNION ALL ({second})")
        return any(each.outcome == _COUNTS_DIFFER for each in verdicts)

    def _row_columns(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        """Check that each NEW.x and OLD.x is a column of the trigger's table."""
        for at in row_references(fragment) if program.kind is Kind.TRIGGER else ():
            row, _, column = (unquote(token[0]) for token in fragment.tokens[at : at + 3])
            table = f"{quote(program.trigger.table)} AS {row}"
            text = f"SELECT {row}.{quote(column)} FROM {table}"
            yield from self._resolve(fragment.part(at, at + 3), program, text)

    def _fetch(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        into = outermost(fragment.words, ["INTO"])
        query = fragment.scope.cursors.get(unquote(fragment.words[into - 1]).lower())
        if query and self._has_other_width(query, len(split(fragment, into + 1)), program):
            yield Verdict(fragment, "Incorrect number of FETCH variables", 1328)

    def _create(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        words = fragment.words
        if (start := query_start(words)) < len(words):
            yield from self._resolve(fragment.part(start), program)
        elif "LIKE" in words[-5:]:
            source = fragment.part(words.index("LIKE") + 1, -1 if words[-1] == ")" else None)
            yield from self._resolve(source, program, f"SELECT 1 FROM {source.text}")

    def _table_exists(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        """Check the table of a TRUNCATE, ALTER or DROP, which PREPARE does not."""
        cursor = Cursor(fragment.text, program.context.sql_mode)
        forms = ("TRUNCATE TABLE", "TRUNCATE", "ALTER TABLE", "DROP TABLE", "DROP TEMPORARY TABLE")
        if cursor.accept(*forms) and not cursor.accept("IF EXISTS"):
            start, _ = cursor.start, cursor.name()
            table = cursor.text[start : cursor.end]
            yield from self._resolve(fragment, program, f"SELECT 1 FROM {table}")


def _assigned_values(fragment: Fragment, start: int) -> Iterator[Fragment]:
    """The expressions that a SET or SIGNAL assigns."""
    for target, value in set_list(fragment, start):
        words = target.words
        is_local = unquote(words[0]).lower() in fragment.scope.variables or words[0] == "NEW"
        is_users = words[0] == "@" and words[1:2] != ["@"]
        is_setting = not (is_local or is_users or words[0] == "MESSAGE_TEXT")
        # A setting takes bare words, such as ON and DEFAULT.
        if value.tokens and not (is_setting and len(value.tokens) == 1):
            yield value
