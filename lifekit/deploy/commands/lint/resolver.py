"""Ask the server about one fragment of a program."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from lifekit.connection import quote
from lifekit.deploy.commands.lint.blocks import Fragment, outermost, split
from lifekit.deploy.commands.lint.counting import Counting
from lifekit.deploy.commands.lint.harmless import Harmless
from lifekit.deploy.commands.lint.placeholders import TARGET, row_references, standalone
from lifekit.deploy.commands.lint.stand_ins import StandIns, query_start, select_list, text_of
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.statements import PINNED, TRIAL
from lifekit.deploy.sql.anatomy import Cursor
from lifekit.deploy.sql.definition import Definition, Kind
from lifekit.deploy.sql.lexer import literal, unquote
from lifekit.deploy.sql.references import names_used
from lifekit.diagnosis import NO_SUCH_TABLE, REFUSALS, error_number, server_message
from lifekit.errors import AccessDeniedError

# What no placeholder can cause, each with its SQLSTATE, by which a handler may expect it.
_FAULTS = {
    "42S02": (1051, 1109, 1146),
    "42S22": (1054, 1247),
    "42S21": (1060,),
    "23000": (1052,),
    "21S01": (1136,),
    "21000": (1222, 1241),
    "42000": (1049, 1055, 1066, 1110, 1140, 1176, 1305, 1318, 1414, 1582, 1583, 1630),
    "HY000": (1093, 1111, 1288, 1328, 1353, 1356, 1364, 1449, 1471, 3065, 3105, 3579),
}
_NO_SUCH_DATABASE, _NO_SUCH_COLUMN, _COUNTS_DIFFER = 1049, 1054, 1222
_READ_ONLY = 1792
CALLS_A_WRITER = "preparing it could write, through a view that calls a function"
_STATES = {number: state for state, numbers in _FAULTS.items() for number in numbers}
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
_NAMES_NOTHING |= {"SAVEPOINT", "RELEASE", "DEALLOCATE", "PREPARE", "UNLOCK"}


class Doubt(Enum):
    UNCHECKED = auto()
    DENIED = auto()


@dataclass(frozen=True)
class Verdict:
    """A fault with the server's number for it, or a doubt."""

    fragment: Fragment
    message: str
    outcome: int | Doubt


class Resolver:
    def __init__(self, catalog: Catalog, stand_ins: StandIns, harmless: Harmless) -> None:
        self._sender, self._stand_ins, self._harmless = catalog.sender, stand_ins, harmless
        self._counting = Counting(catalog)
        self._databases = {name.lower() for (name,) in catalog.session.rows("SHOW DATABASES")}

    def verdicts(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        """Nothing, for a fragment that is sound."""
        for verdict in (*self._row_columns(fragment, program), *self._examine(fragment, program)):
            if isinstance(verdict.outcome, int):
                names = {str(verdict.outcome), _STATES[verdict.outcome]}
                if names & fragment.scope.expected_errors:
                    verdict = Verdict(fragment, "a handler expects its error", Doubt.UNCHECKED)
            yield verdict

    def prepare(self, text: str, sql_mode: str | None) -> tuple[int | Doubt, str] | None:
        context = PINNED if sql_mode is None else PINNED._replace(sql_mode=sql_mode)
        text = self._harmless.to_prepare(text, context.sql_mode)
        try:
            self._sender.run(f"PREPARE {TRIAL} FROM {literal(text, context.sql_mode)}", context)
        except REFUSALS as error:
            number, message = error_number(error), server_message(error.__cause__ or error)
            if number == _READ_ONLY:
                return Doubt.UNCHECKED, CALLS_A_WRITER
            if number in _STATES:
                return number, message
            return Doubt.DENIED if isinstance(
                error, AccessDeniedError
            ) else Doubt.UNCHECKED, message
        return None

    def _examine(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        words = fragment.words
        if not words:
            return
        first = words[0]
        if fragment.is_expression or first in _PREPARABLE:
            verdicts = list(self._resolve(fragment, program))
            yield from verdicts or self._count(fragment, program)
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
            reason = "dynamic SQL" if first == "EXECUTE" else f"the server cannot prepare {first}"
            yield Verdict(fragment, reason, Doubt.UNCHECKED)

    def _resolve(
        self, fragment: Fragment, program: Definition, text: str = ""
    ) -> Iterator[Verdict]:
        """A fault counts only if it stays whichever shape each temporary table has."""
        text = text or standalone(fragment, in_trigger=program.kind is Kind.TRIGGER)
        if fragment.is_expression and not any(map(str.isalpha, text[2:])):
            return  # only numbers and placeholders
        mode = program.context.sql_mode
        faults: list[tuple[int | Doubt, str]] = []
        for is_in_place in self._stand_ins.settings(names_used(text, mode)[0]):
            if not is_in_place:
                faults.append((Doubt.UNCHECKED, "only running would tell a table's columns"))
            elif fault := self.prepare(text, mode):
                faults.append(fault)
            else:
                return
        outcome, message = next((f for f in faults if isinstance(f[0], Doubt)), faults[0])
        if excuse := self._excuse(fragment, outcome, message):
            outcome, message = Doubt.UNCHECKED, f"{message}, but {excuse}"
        yield Verdict(fragment, message, outcome)

    def _excuse(self, fragment: Fragment, outcome: int | Doubt, message: str) -> str | None:
        named = message.partition("'")[2].partition("'")[0].lower()
        is_about_a_table = outcome in (NO_SUCH_TABLE, _NO_SUCH_DATABASE)
        if is_about_a_table and named.partition(".")[0] not in self._databases:
            return "that database may be on another server"
        if outcome == NO_SUCH_TABLE and self._stand_ins.may_be_created_dynamically:
            return "dynamic SQL may create it"
        sets_columns = fragment.words[0] in ("INSERT", "REPLACE", "UPDATE")
        if outcome == _NO_SUCH_COLUMN and named in fragment.scope.variables and not sets_columns:
            return "it may be the variable"
        return None

    def _count(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        for number, message in self._counting.faults(fragment, program, self._stand_ins.covers):
            yield Verdict(fragment, message, number)

    def _row_columns(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        for at in row_references(fragment) if program.kind is Kind.TRIGGER else ():
            row, _, column = (unquote(token[0]) for token in fragment.tokens[at : at + 3])
            table = f"{quote(program.trigger.table)} AS {row}"
            text = f"SELECT {row}.{quote(column)} FROM {table}"
            yield from self._resolve(fragment.part(at, at + 3), program, text)

    def _fetch(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        into = outermost(fragment.words, ["INTO"])
        query = fragment.scope.cursors.get(unquote(fragment.words[into - 1]).lower())
        count = len(split(fragment, into + 1))
        if not query:
            return
        if items := select_list(query):
            is_wrong = len(items) != count
        else:
            text = standalone(query, in_trigger=program.kind is Kind.TRIGGER)
            text += f" INTO {', '.join([TARGET] * count)}"
            is_wrong = any(
                each.outcome == _COUNTS_DIFFER for each in self._resolve(query, program, text)
            )
        if is_wrong:
            yield Verdict(fragment, "Incorrect number of FETCH variables", 1328)

    def _create(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        words = fragment.words
        if (start := query_start(words)) < len(words):
            yield from self._resolve(fragment.part(start), program)
        elif "LIKE" in words[-5:]:
            source = fragment.part(words.index("LIKE") + 1, -1 if words[-1] == ")" else None)
            yield from self._resolve(source, program, f"SELECT 1 FROM {text_of(source)}")

    def _table_exists(self, fragment: Fragment, program: Definition) -> Iterator[Verdict]:
        """PREPARE passes these statements whatever they name."""
        cursor = Cursor(text_of(fragment), program.context.sql_mode)
        forms = ("TRUNCATE TABLE", "TRUNCATE", "ALTER TABLE", "DROP TABLE", "DROP TEMPORARY TABLE")
        if cursor.accept(*forms) and not cursor.accept("IF EXISTS"):
            start, _ = cursor.start, cursor.name()
            table = cursor.text[start : cursor.end]
            yield from self._resolve(fragment, program, f"SELECT 1 FROM {table}")


def _assigned_values(fragment: Fragment, start: int) -> Iterator[Fragment]:
    for assignment in split(fragment, start):
        words = assignment.words
        value = assignment.part(outermost(words, ["="]) + 1, is_expression=True)
        is_local = unquote(words[0]).lower() in fragment.scope.variables or words[0] == "NEW"
        is_users = words[0] == "@" and words[1:2] != ["@"]
        is_setting = not (is_local or is_users or words[0] == "MESSAGE_TEXT")
        # A setting takes bare words, such as ON and DEFAULT.
        if value.tokens and not (is_setting and len(value.tokens) == 1):
            yield value
