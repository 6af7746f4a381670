"""Lint the programs and views that use the copied tables, in each state of a release."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from lifekit.db.diagnosis import NO_SUCH_TABLE, REFUSALS, error_number, server_message
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds.trigger import placed
from lifekit.deploy.database.statements import COPY_PREFIX, PINNED
from lifekit.deploy.planning.trial.copies import Copies
from lifekit.lint.extra_checks import REQUIRED_COLUMNS, ExtraChecks
from lifekit.lint.false_alarms import FalseAlarms, name_in_error
from lifekit.lint.mock_tables import MockTables
from lifekit.lint.placeholders import row_references
from lifekit.lint.program import Program
from lifekit.lint.resolver import Resolver
from lifekit.lint.verdicts import FAULTS, TABLE_FAULTS, Verdict
from lifekit.sql.blocks import Fragment
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import quote
from lifekit.sql.ordering import used_first

# Lint doubts a missing FULLTEXT key or partition. Here only a fault that is new counts.
_RULES = {number: FAULTS[number] for number in TABLE_FAULTS}
_RULES |= dict.fromkeys((1191, 1735, 1747), "unknown-key")


class Fault(NamedTuple):
    """What is wrong with an object, in a form that outlasts an edit of its text."""

    key: Key
    rule: str
    subject: str


class Programs:
    def __init__(
        self, catalog: Catalog, copies: Copies, names: Set[str], others: Iterable[Definition]
    ) -> None:
        """`names` are the copied ones. `others` may create temporary tables that programs use."""
        self._catalog, self._copies, self._names = catalog, copies, {n.lower() for n in names}
        self._programs: dict[Key, Program] = {}
        self._effects = {
            p.definition.key: p.table_effects for p in filter(None, map(self._parsed, others))
        }
        self._required: dict[str, list[str]] = {}
        self._extra_checks = ExtraChecks(catalog, self._required)
        self._refused_views: dict[Key, dict[Fault, str]] = {}
        self.unjudged: dict[str, str] = {}  # by an object and line: why

    def put(self, definitions: Iterable[Definition]) -> None:
        """From now on these texts are live."""
        for each in used_first(list(definitions)):
            self._refused_views.pop(each.key, None)
            self._programs.pop(each.key, None)
            if program := self._parsed(each):
                self._programs[each.key], self._effects[each.key] = program, program.table_effects
            elif self._names & each.uses[0]:
                self.unjudged[str(each)] = "lint cannot read it"
            if each.kind is Kind.VIEW and self._copies.copy_of(each.name):
                self._put_view(each)

    def remove(self, key: Key) -> None:
        self._programs.pop(key, None)
        self._refused_views.pop(key, None)

    def move_triggers(self, table: str, new_table: str | None) -> list[Key]:
        """A table takes its triggers along when it is renamed or dropped. Returns those."""
        moved = [key for key in self._programs if self.is_trigger_of(key, table)]
        for trigger in [self._programs[key].definition for key in moved]:
            self.remove(trigger.key)
            self.put([replace(placed(trigger, None, new_table), place=None)] if new_table else [])
        return moved

    def is_trigger_of(self, key: Key, table: str) -> bool:
        program, fold = self._programs.get(key), self._copies.fold
        is_trigger = program and key[0] is Kind.TRIGGER
        return bool(
            program and is_trigger and fold(program.definition.trigger.table) == fold(table)
        )

    def has(self, key: Key) -> bool:
        return key in self._programs

    def faults(self) -> dict[Fault, str]:
        """Each fault of the present state, with its place and the server's message."""
        catalog, copies = self._catalog, self._copies
        self._note_required_columns()
        run = self._change_mocks if copies.may_create_tables else None
        mocks = MockTables(self._effects, self._names, run)
        resolver = Resolver(catalog, mocks, copies, self._extra_checks, _RULES)
        found = {
            fault: said for each in self._refused_views.values() for fault, said in each.items()
        }
        for key, program in self._programs.items():
            mocks.enter(key)
            for verdict in self._verdicts(program, resolver):
                found |= self._judged(program, verdict)
        mocks.clear()
        catalog.sender.enter()
        return found

    def _verdicts(self, program: Program, resolver: Resolver) -> Iterator[Verdict]:
        definition = program.definition
        table = definition.trigger.table.lower() if definition.kind is Kind.TRIGGER else None
        shapes = (shape for each in self._effects.values() for shape in each.shapes)
        modelled = {shape.name.lower(): shape.like.lower() for shape in shapes if shape.like}
        for fragment in program.statements:
            names = {*fragment.names, *([table] if table and any(row_references(fragment)) else [])}
            # A cursor, or a temporary table, may take its columns from a copied table.
            cursors = fragment.scope.cursors if fragment.words[:1] == ["FETCH"] else {}
            names |= {name for each in names & cursors.keys() for name in cursors[each].names}
            names |= {modelled[each] for each in names & modelled.keys()}
            if not names & self._names:
                continue
            if names & self._copies.unknown:
                self.unjudged[_place(program, fragment)] = "it uses a table whose shape is unknown"
            elif definition.kind is not Kind.VIEW:
                yield from resolver.verdicts(fragment, definition)
            elif resolver.prepare(f"SELECT * FROM {quote(definition.name)}", None):
                # The server's error for a broken view is vague. Its query's names the cause.
                fault = resolver.prepare(fragment.text, definition.context.sql_mode)
                yield Verdict(fragment, *(fault[::-1] if fault else ("it no longer opens", 1356)))

    def _judged(self, program: Program, verdict: Verdict) -> dict[Fault, str]:
        said, number = self._copies.with_real_names(verdict.message), verdict.outcome
        name = name_in_error(said).rpartition(".")[2]
        at = verdict.fragment.names.index(name) if name in verdict.fragment.names else 0
        place = _place(program, verdict.fragment, at)
        is_elsewhere = number == NO_SUCH_TABLE and COPY_PREFIX not in verdict.message
        doubt = FalseAlarms(program).reason_to_doubt(replace(verdict, message=said))
        if not isinstance(number, int) or number not in _RULES or is_elsewhere or doubt:
            self.unjudged[place] = said
            return {}
        subject = name or " ".join(verdict.fragment.names[:4])
        return {Fault(program.definition.key, _RULES[number], subject): f"{place}: {said}"}

    def _put_view(self, view: Definition) -> None:
        try:
            self._copies.put_view(view)
            self._copies.unknown.discard(view.key[1])
        except REFUSALS as error:
            number, said = error_number(error) or 0, server_message(error.__cause__ or error)
            is_elsewhere = number == NO_SUCH_TABLE and COPY_PREFIX not in said
            said = self._copies.with_real_names(said)
            if number in _RULES and not (is_elsewhere or view.uses[0] & self._copies.unknown):
                fault = Fault(view.key, _RULES[number], name_in_error(said).rpartition(".")[2])
                self._refused_views[view.key] = {fault: f"{view}: {said}"}
            else:
                self.unjudged[str(view)] = said
            self._programs.pop(view.key, None)
            self._copies.give_up_on(view.name)

    def _note_required_columns(self) -> None:
        """The columns that an INSERT has to fill, since no default and no trigger does."""
        filled: dict[str, set[str]] = defaultdict(set)
        for (kind, _), program in self._programs.items():
            if kind is Kind.TRIGGER and program.definition.trigger.moment == "BEFORE INSERT":
                names = (name for fragment in program.fragments for name in fragment.names)
                filled[program.definition.trigger.table.lower()].update(names)
        self._required.clear()
        self._catalog.sender.enter()
        query = f"{REQUIRED_COLUMNS} AND TABLE_NAME LIKE '{COPY_PREFIX}t%'"
        for copy, column in self._catalog.session.rows(query):
            table = self._copies.with_real_names(copy)
            if column.lower() not in filled[table.lower()]:
                self._required.setdefault(table, []).append(column)

    def _change_mocks(self, statement: str, mode: str | None) -> None:
        self._copies.allow_writes(True)
        context = PINNED._replace(sql_mode=mode or PINNED.sql_mode)
        self._catalog.sender.run(self._copies.relocated(statement, mode), context)

    def _parsed(self, definition: Definition) -> Program | None:
        with suppress(ValueError):
            return Program(self._catalog.server.stored(definition))
        return None


def _place(program: Program, fragment: Fragment, at: int = 0) -> str:
    return f"{program.definition}, line {program.line(fragment.position(at))}"
