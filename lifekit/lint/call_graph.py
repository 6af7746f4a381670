"""Find the faults that a program commits through the routines that it calls."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from lifekit.lint.column_uses import Schema, uses_in
from lifekit.lint.program import Program
from lifekit.lint.verdicts import Doubt, Verdict
from lifekit.sql.blocks import Fragment, Node
from lifekit.sql.calls import arguments_of, key_of
from lifekit.sql.definition import Key, Kind
from lifekit.sql.nesting import outermost

_SHOWING = {"SHOW", "EXPLAIN", "DESCRIBE", "DESC", "CHECK", "CHECKSUM", "ANALYZE", "OPTIMIZE"}
_COMMITTING = {"COMMIT", "ROLLBACK", "START", "TRUNCATE", "CREATE", "ALTER", "DROP", "RENAME"}
_COMMITTING |= {"GRANT", "REVOKE"}


class _Offence(NamedTuple):
    """Something that a function or trigger may not do, even through a procedure."""

    rule: str
    error: int
    what: str


_RESULT_SET = _Offence("reaches-result-set", 1415, "returns a result set")
_COMMIT = _Offence("reaches-commit", 1422, "commits or rolls back")
_DYNAMIC = _Offence("reaches-dynamic-sql", 1336, "runs dynamic SQL")


class CallGraph:
    def __init__(
        self, programs: Mapping[Key, Program], schema: Schema, is_stored: Callable[[str], bool]
    ) -> None:
        """`is_stored` tells whether a name means a stored function, and no built-in one."""
        self._programs, self._schema, self._is_stored = programs, schema, is_stored
        self._offences = cache(self._offences_of)
        self._callees = cache(self._callees_of)

    def verdicts(self, program: Program) -> Iterator[Verdict]:
        definition = program.definition
        for statement in program.statements:
            yield from self._out_arguments(statement)
        if definition.kind not in (Kind.FUNCTION, Kind.TRIGGER):
            return
        table = definition.trigger.table.lower() if definition.kind is Kind.TRIGGER else None
        for fragment in program.fragments:
            if table and table in self._written(fragment):
                yield Verdict(fragment, f"It writes its own table '{table}'", 1442, "own-table")
            for callee in self._called_in(fragment):
                yield from self._of_callees(fragment, callee, definition.key, table)

    def _of_callees(
        self, fragment: Fragment, first: Key, own: Key, table: str | None
    ) -> Iterator[Verdict]:
        said: set[str] = set()
        for key, is_sure in self._reached(first).items():
            via = f"It calls '{self._programs[first].definition.name}'"
            via += f", and so {self._programs[key].definition.name}" * (key != first)
            offences, writes = self._offences(key)
            if key == own:
                offences = {_Offence("recursion", 1424, "is this very function")}
            elif table in writes:
                offences = {
                    *offences,
                    _Offence("own-table", 1442, f"writes this trigger's table {table}"),
                }
            for rule, error, what in sorted(
                offence for offence in offences if offence.rule not in said
            ):
                said.add(rule)
                if is_sure and (rule != "own-table" or writes[table or ""]):
                    yield Verdict(fragment, f"{via}, which {what}", error, rule)
                else:
                    doubt = f"{via}, which {what}, but its arguments may keep it from that"
                    yield Verdict(fragment, doubt, Doubt.UNCHECKED)

    def _reached(self, first: Key) -> dict[Key, bool]:
        """The routines that a call leads to, and for each whether it does so for any arguments."""
        reached, pending = {first: True}, [first]
        while pending:
            caller = pending.pop()
            for key, is_sure in self._callees(caller).items():
                if key not in reached or (is_sure and reached[caller] and not reached[key]):
                    reached[key] = is_sure and reached[caller]
                    pending.append(key)
        return reached

    def _callees_of(self, key: Key) -> dict[Key, bool]:
        found = (
            (callee, is_sure)
            for fragment, is_sure in _fragments_with_certainty(self._programs[key])
            for callee in self._called_in(fragment)
        )
        return dict(sorted(found))

    def _offences_of(self, key: Key) -> tuple[set[_Offence], dict[str, bool]]:
        """A routine's offences, and the tables that it writes, with whether it always does.

        The server refuses a procedure for an offence even in a branch that is not taken.
        """
        program = self._programs[key]
        cursors = {id(each) for f in program.fragments for each in f.scope.cursors.values()}
        plain = (f for f in program.fragments if not f.is_expression and id(f) not in cursors)
        offences = set(filter(None, map(_offence_of, plain))) if key[0] is Kind.PROCEDURE else set()
        writes = (
            (table, is_sure)
            for fragment, is_sure in _fragments_with_certainty(program)
            for table in self._written(fragment)
        )
        return offences, dict(sorted(writes))

    def _written(self, fragment: Fragment) -> set[str]:
        if fragment.words[0] not in ("INSERT", "REPLACE", "UPDATE", "DELETE"):
            return set()
        return {use.table for use in uses_in(fragment, self._schema) if use.writes}

    def _called_in(self, fragment: Fragment) -> Iterator[Key]:
        for call in self._schema.calls_in(fragment):
            if (key := key_of(call)) in self._programs and (
                call.database or call.is_procedure or self._is_stored(key[1])
            ):
                yield key

    def _out_arguments(self, statement: Fragment) -> Iterator[Verdict]:
        """A fault for each OUT or INOUT argument of a CALL that is not a variable."""
        call = (
            next(self._schema.calls_in(statement), None) if statement.words[0] == "CALL" else None
        )
        if not (call and call.is_procedure and (callee := self._programs.get(key_of(call)))):
            return
        arguments = arguments_of(call, statement)
        for parameter, argument in zip(callee.parameters, arguments, strict=False):
            if parameter.mode != "IN" and not _is_assignable(argument):
                message = (
                    f"The {parameter.mode} parameter '{parameter.name}' of "
                    f"{callee.definition.name} needs a variable"
                )
                yield Verdict(statement, message, 1414)


def _offence_of(statement: Fragment) -> _Offence | None:
    words = statement.words
    if words[0] in ("PREPARE", "EXECUTE", "DEALLOCATE") or words[:2] == ["DROP", "PREPARE"]:
        return _DYNAMIC
    if words[0] in _COMMITTING:
        is_local = "TEMPORARY" in words[1:4] or (words[0] == "ROLLBACK" and "TO" in words[1:3])
        return None if is_local else _COMMIT
    is_query = words[0] in ("SELECT", "(", "TABLE") or (
        words[0] == "WITH" and outermost(words, ["UPDATE", "DELETE"]) == len(words)
    )
    return _RESULT_SET if words[0] in _SHOWING or (is_query and "INTO" not in words) else None


def _fragments_with_certainty(program: Program) -> Iterator[tuple[Fragment, bool]]:
    """Each fragment, and whether it stands outside any branch that a parameter chooses."""
    parameters = {each.name for each in program.parameters}

    def visit(nodes: list[Node], is_sure: bool) -> Iterator[tuple[Fragment, bool]]:
        for node in nodes:
            yield from ((each, is_sure) for each in node.own if each.tokens)
            is_chosen = any(parameters.intersection(each.names) for each in node.own)
            for arm in node.arms:
                yield from visit(arm, is_sure and not is_chosen)

    return visit(program.nodes, True)


def _is_assignable(argument: Fragment) -> bool:
    while argument.words[:1] == ["("] and argument.words[-1] == ")":
        argument = argument.part(1, -1)
    words, first = argument.words, "".join(argument.names[:1])
    if words[1:2] == ["."] and len(words) == 3:
        return first == "new" or first in argument.scope.rows
    is_users = first == "@" and (len(words) == 2 or set(words[2::2]) == {"."})
    return is_users or (len(words) == 1 and first in {"?", *argument.scope.variables})
