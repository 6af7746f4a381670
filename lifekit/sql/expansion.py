"""Follow a statement into all that it may run: routines, blocks and dynamic SQL."""

import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from lifekit.sql import blocks
from lifekit.sql.blocks import Fragment, Node, Scope
from lifekit.sql.calls import arguments_of, signature_of
from lifekit.sql.definition import Definition, Kind, SessionSettings, parse_qualified
from lifekit.sql.destruction import renamed_tables
from lifekit.sql.lexer import scan
from lifekit.sql.nesting import outermost
from lifekit.sql.references import calls
from lifekit.sql.set_list import set_list
from lifekit.sql.statement import UNKNOWN, Effect, Name, Statement
from lifekit.sql.variables import (
    ANYTHING,
    SETTING,
    Texts,
    assignments,
    name_of,
    texts_of,
    variables_in,
)

# Names for a connection's state. Variables go by their SQL names, and the rest by these.
PREPARED, TEMPORARY = "the prepared statement ", "the temporary table "
LAST_INSERT_ID, ROW_COUNT, FOUND_ROWS = "LAST_INSERT_ID()", "ROW_COUNT()", "FOUND_ROWS()"
WARNINGS, NAMED_LOCKS = "the last warnings", "the locks of GET_LOCK()"
_READ_BY = {
    LAST_INSERT_ID: r"\blast_insert_id\b(?!\s*+\(\s*+[^\s)])|\bidentity\b",
    ROW_COUNT: r"\brow_count\b",
    FOUND_ROWS: r"\bfound_rows\b",
    WARNINGS: r"\b(?:warning_count|error_count|diagnostics)\b",
    NAMED_LOCKS: r"\b(?:release_lock|release_all_locks|is_used_lock|is_free_lock)\b",
}
# A further row of VALUES that has no parenthesis inside, and so no call.
_PLAIN_ROW = re.compile(r""",\s*+\([^()"`]*+\)""")
_MOST_STATEMENTS = 20_000


class Programs(Protocol):
    """The routines, triggers and views that exist outside the file being expanded."""

    def routine(self, name: Name) -> Definition | None:
        """The routine, or None if there is none. Raises LookupError if its text is hidden."""

    def implicit(self) -> Iterable[Definition]:
        """The triggers and views to follow, which run although no statement calls them."""


@dataclass
class Expansion:
    """All that one statement may run, and the connection's state that it reads and sets."""

    statements: list[Statement] = field(default_factory=list)  # all that may run, in order
    sole: Statement | None = None  # the one that will run, where there is no choice
    needs: set[str] = field(default_factory=set)  # what it reads of the connection's state
    assigns: set[str] = field(default_factory=set)  # what it may change of that
    defines: set[str] = field(default_factory=set)  # what it is sure to set
    is_complete: bool = True  # no routine or text is missing

    @property
    def effects(self) -> set[Effect]:
        return {each.effect for each in self.statements}

    @property
    def stays_in_transaction(self) -> bool:
        """Whether none of its statements can end a transaction."""
        return self.effects <= {Effect.READS, Effect.ROWS}


class Expander:
    """Expands one connection's statements in order, and remembers what they have defined."""

    def __init__(self, programs: Programs) -> None:
        self.programs, self.texts = programs, dict[str, Texts]()
        self.routines: dict[Name, Definition | None] = {}  # those that the statements made
        self._result, self._calling = Expansion(), list[Definition]()
        self._assigned: list[tuple[str, Texts]] = []

    def expand_live(
        self, statement: Statement, query: Callable[[str], Sequence[Any]], lost: Container[str] = ()
    ) -> Expansion:
        """Expand a statement, after reading the variables that may hold its SQL from the server.

        Variables in `lost` were set on an earlier connection, and are not read.
        """
        names = sorted(n for n in variables_in(statement.code) if not n.startswith(SETTING))
        if names and statement.verb in ("CALL", "EXECUTE"):
            trial = Expander(self.programs)
            trial.texts, trial.routines = dict(self.texts), dict(self.routines)
            is_open = any(UNKNOWN in each.text for each in trial.expand(statement).statements)
            names = names if is_open else []
        elif statement.verb != "PREPARE":
            names = []
        for name in (each for each in names if each not in lost):
            ((digits,),) = query(f"SELECT HEX(CONVERT({name} USING utf8mb4)) LIMIT 1")
            self.texts[name] = Texts([] if digits is None else [bytes.fromhex(digits).decode()])
        return self.expand(statement)

    def expand(self, statement: Statement, values: Mapping[str, Texts] | None = None) -> Expansion:
        """All that a statement may run. `values` are variables as the server has reported them."""
        self.texts |= values or {}
        self._result, self._assigned = Expansion(), []
        self._follow(statement, Scope())
        result = self._result
        acting = [each for each in result.statements if each.verb != "EXECUTE"]
        is_direct = statement.verb != "CALL" and not statement.is_compound
        if is_direct and acting and acting[0].verb != "CALL":
            result.sole = acting[0] if statement.verb != "EXECUTE" or len(acting) == 1 else None
        return result

    def _follow(self, statement: Statement, scope: Scope) -> None:
        if len(self._result.statements) > _MOST_STATEMENTS or statement.verb.startswith(UNKNOWN):
            self._give_up(statement)
        elif statement.is_compound:
            self._follow_body(statement, statement.text, scope)
        elif statement.verb == "SET" and (cursor := statement.cursor()).accept("SET STATEMENT"):
            cursor.skip_to(["FOR"])
            cursor.take()
            self._follow(statement.running(cursor.remainder()), scope)
        else:
            self._follow_plain(statement, scope)

    def _follow_plain(self, statement: Statement, scope: Scope) -> None:
        self._result.statements.append(statement)
        kinds = {each.kind for each in statement.objects} - {Kind.TABLE}
        if kinds:
            self._note_definition(statement, kinds.pop())
            return
        is_rows = statement.verb in ("INSERT", "REPLACE") and ":=" not in statement.code
        tokens = [] if is_rows else scan(statement.text, statement.sql_mode)
        fragment = Fragment(tokens, scope)
        self._note_needs(statement, fragment)
        self._follow_functions(statement)
        for name, value in assignments(fragment) if tokens else ():
            texts = texts_of(value, self.texts, statement.sql_mode) if value else ANYTHING
            is_sure = statement.verb in ("SET", "GET")
            self._assign(name, texts if is_sure else texts | self.texts.get(name, Texts()), is_sure)
        if statement.verb == "CALL":
            self._follow_call(statement, fragment)
        elif statement.verb in ("PREPARE", "EXECUTE") and len(tokens) > 1:
            self._follow_dynamic(statement, fragment)
        elif statement.effect is not Effect.COMMITS or statement.mentions("select"):
            self._follow_implicit(statement)
        self._note_results(statement)

    def _follow_implicit(self, statement: Statement) -> None:
        """Follow the triggers that a statement may fire, and the views that it names."""
        for each in self.programs.implicit():
            if each.kind is Kind.TRIGGER:
                if statement.effect is Effect.ROWS and statement.mentions(each.trigger.table):
                    self._follow_program(statement, each, {})
            elif statement.mentions(each.name) and each not in self._calling:
                self._calling.append(each)
                self._follow(statement.running(each.view.query), Scope())
                self._calling.pop()

    def _note_needs(self, statement: Statement, fragment: Fragment) -> None:
        """Note the connection's state that a statement reads and that is not set before it."""
        code = statement.code
        if statement.verb == "SET":  # what stands before an = is not read
            code = statement.running(" ".join(value.text for _, value in set_list(fragment))).code
        elif statement.verb in ("SELECT", "FETCH", "GET"):
            code = re.sub(r"\binto(\s*+,?\s*+@[\w$.]++)++|@[\w$.]++\s*+:=", " ", code)
            code = re.sub(r"@[\w$.]++\s*+=", " ", code) if statement.verb == "GET" else code
        needs = variables_in(code) | {n for n, read in _READ_BY.items() if re.search(read, code)}
        self._result.needs |= needs - self._result.defines

    def _note_results(self, statement: Statement) -> None:
        """Note the state that a statement sets as a side effect, such as ROW_COUNT()."""
        result = self._result
        result.defines |= {ROW_COUNT, *[FOUND_ROWS] * (statement.verb == "SELECT")}
        if statement.effect is not Effect.READS or statement.mentions("from"):
            result.defines.add(WARNINGS)
        if statement.verb in ("INSERT", "REPLACE", "LOAD"):
            result.assigns.add(LAST_INSERT_ID)
        if re.search(r"\blast_insert_id\s*+\(\s*+[^\s)]", statement.code):
            self._assign(LAST_INSERT_ID, ANYTHING, statement.verb == "DO")
        if "get_lock" in statement.code:
            self._assign(NAMED_LOCKS, ANYTHING, True)
        for old, new in renamed_tables(statement):
            if TEMPORARY + old.table in self.texts:
                self._assign(TEMPORARY + new.table, ANYTHING, True)
        if statement.temporary_table:
            is_sure = not re.search(r"\bif\s++not\s++exists\b", statement.code)
            self._assign(TEMPORARY + statement.temporary_table, ANYTHING, is_sure)

    def _note_definition(self, statement: Statement, kind: Kind) -> None:
        """Note a created or dropped routine. An event's body is followed, as it will run."""
        name = _folded(statement.objects[0])
        if kind is Kind.EVENT and statement.verb != "DROP":
            (cursor := statement.cursor()).skip_to(["DO"])
            if cursor.take():
                self._follow_body(statement, cursor.remainder(), Scope())
        elif kind in (Kind.PROCEDURE, Kind.FUNCTION) and statement.verb == "DROP":
            self.routines[name] = None
        elif kind in (Kind.PROCEDURE, Kind.FUNCTION) and statement.verb == "CREATE":
            with suppress(ValueError):
                context = SessionSettings(statement.sql_mode)
                may_exist = re.match(r"[^(]*\bif\s++not\s++exists\b", statement.code)
                if not (may_exist and self._routine(name, statement)):
                    self.routines[name] = parse_qualified(statement.text, context)[1]
        self._result.defines |= {ROW_COUNT, WARNINGS}

    def _follow_dynamic(self, statement: Statement, fragment: Fragment) -> None:
        name, mode = PREPARED + fragment.names[1], statement.sql_mode
        if statement.verb == "PREPARE":
            self._assign(name, texts_of(fragment.part(3), self.texts, mode), True)
            return
        if fragment.words[1] == "IMMEDIATE" and len(fragment.words) > 2:
            source = fragment.part(2, outermost(fragment.words, ["USING"], 2))
            texts = texts_of(source, self.texts, mode)
        else:
            self._result.needs |= {name} - self._result.defines
            texts = self.texts.get(name, ANYTHING)
        sure = set(self._result.defines)
        for text in sorted(texts):
            self._follow(statement.running(text.strip().rstrip(";")), Scope())
            self._result.defines = set(sure) if len(texts) > 1 else self._result.defines

    def _follow_call(self, statement: Statement, fragment: Fragment) -> None:
        call = next((each for each in calls(fragment.tokens) if each.is_procedure), None)
        routine = call and self._routine(Name(Kind.PROCEDURE, call.database, call.name), statement)
        if not (call and routine):
            self._result.is_complete = False
            return
        parameters = signature_of(routine).parameters
        pairs = list(zip(parameters, arguments_of(call, fragment), strict=False))
        given = {p.name: texts_of(value, self.texts, statement.sql_mode) for p, value in pairs}
        self._follow_program(statement, routine, given)
        for name in (name_of(value) for parameter, value in pairs if parameter.mode != "IN"):
            self._assign(name or "", ANYTHING, False)

    def _follow_functions(self, statement: Statement) -> None:
        # A dump's INSERT would take long to scan whole.
        found = calls(scan(_PLAIN_ROW.sub("", statement.code), statement.sql_mode))
        names = (Name(Kind.FUNCTION, c.database, c.name) for c in found if not c.is_procedure)
        for name in dict.fromkeys(names):
            if function := self._routine(name, statement):
                self._follow_program(statement, function, {})

    def _routine(self, name: Name, caller: Statement) -> Definition | None:
        try:
            if _folded(name) in self.routines:
                return self.routines[_folded(name)]
            return self.programs.routine(name)
        except LookupError:
            self._give_up(caller)
            return None

    def _follow_program(
        self, caller: Statement, program: Definition, given: Mapping[str, Texts]
    ) -> None:
        if program in self._calling:
            return
        is_trigger = program.kind is Kind.TRIGGER
        names = [] if is_trigger else [each.name for each in signature_of(program).parameters]
        callers = {name: texts for name, texts in self.texts.items() if _is_local(name)}
        sure, result = set(self._result.defines), self._result
        had_mode = SETTING + "sql_mode" in result.assigns
        self.texts = {n: texts for n, texts in self.texts.items() if n not in callers} | dict(given)
        self._calling.append(program)
        self._follow_body(
            replace(caller, sql_mode=program.context.sql_mode),
            program.trigger.body if is_trigger else program.routine.body,
            Scope(frozenset(names)),
        )
        self._calling.pop()
        self.texts = {n: texts for n, texts in self.texts.items() if not _is_local(n)} | callers
        self._assigned = [each for each in self._assigned if not _is_local(each[0])] + [
            *callers.items()
        ]
        result.defines = sure  # a program may return early, so nothing in it is sure
        if not had_mode:  # the server restores the caller's sql_mode
            result.assigns.discard(SETTING + "sql_mode")

    def _follow_body(self, caller: Statement, body: str, scope: Scope) -> None:
        try:
            nodes = blocks.parse(scan(body, caller.sql_mode), scope)
        except (ValueError, RecursionError):
            self._give_up(caller)
        else:
            for node in nodes:
                self._follow_node(caller, node)

    def _follow_node(self, caller: Statement, node: Node) -> None:
        for fragment in (each for each in node.own if each.tokens):
            text = "DO " * fragment.is_expression + fragment.text
            self._follow(caller.running(text), fragment.scope)
        for variable in node.variables:
            default = texts_of(node.own[0], self.texts, caller.sql_mode) if node.own else Texts()
            self.texts[variable[0].strip("`").lower()] = default
        before, sure, since = dict(self.texts), set(self._result.defines), len(self._assigned)
        # A second round of a loop starts from what the first has left.
        for _ in range(2 if node.kind in ("WHILE", "LOOP", "REPEAT", "FOR") else 1):
            start = dict(self.texts)
            for arm in node.arms:
                self.texts, self._result.defines = dict(start), set(sure)
                for inner in arm:
                    self._follow_node(caller, inner)
            if node.arms and (node.kind != "BEGIN" or node.label):  # any part may be left out
                self.texts, self._result.defines = dict(before), set(sure)
                for name, texts in self._assigned[since:]:
                    self.texts[name] = self.texts.get(name, Texts()) | texts

    def _assign(self, name: str, texts: Texts, is_sure: bool) -> None:
        self.texts[name] = texts
        self._assigned.append((name, texts))
        if not _is_local(name):
            self._result.assigns.add(name)
            self._result.defines |= {name} if is_sure else set()

    def _give_up(self, statement: Statement) -> None:
        """Mark the expansion as incomplete, with an unknown statement for what is missing."""
        self._result.is_complete = False
        if not self._result.statements or self._result.statements[-1].verb != UNKNOWN:
            self._result.statements.append(statement.running(UNKNOWN))


def _folded(name: Name) -> Name:
    return name._replace(name=name.name.lower())


def _is_local(name: str) -> bool:
    return not name.startswith(("@", "the ")) and not name.endswith("()")
