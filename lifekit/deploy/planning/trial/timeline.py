"""Take the copies through a release, and note when each object breaks and is mended."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from lifekit.deploy.actions.base import Action
from lifekit.deploy.actions.bookkeeping import ClaimNames
from lifekit.deploy.actions.steps import Due, UsersSql
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.planning.observed import ObservedState
from lifekit.deploy.planning.plan import Stage
from lifekit.deploy.planning.trial.copies import Copies
from lifekit.deploy.planning.trial.programs import Fault, Programs
from lifekit.deploy.planning.trial.scope import Scope, uses_any
from lifekit.deploy.planning.trial.statements import Sizes, StatementTrial
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.destruction import renamed_tables
from lifekit.sql.relocating import TableDdl
from lifekit.sql.statement import UNKNOWN, Consent, Statement

_KEEPS_THE_SHAPE = re.compile(r"\bexchange\s++partition\b|\b(import|discard)\s++tablespace\b")
_MOST_QUICK = 50  # statements in a step for which calls are held


@dataclass
class Moment:
    stage: Stage
    action: Action  # a step, op calls, or the ClaimNames that begins a change of objects
    cause: str


@dataclass
class Break:
    fault: Fault
    said: str  # the object, its line and the server's message
    begins: Moment
    ends: Moment | None = None


class Timeline:
    def __init__(self, state: ObservedState, copies: Copies, scope: Scope) -> None:
        self._catalog, self._copies, self._scope = state.connections.catalog, copies, scope
        self._route, self._moved = state.route, dict[Key, Moment]()  # triggers, with their tables
        self._names = {name.lower() for name in scope.changed}
        self._sizes, self._is_blind = Sizes(self._catalog), False
        self.breaks: list[Break] = []
        self.slow: set[Action] = set()  # steps and op calls that may take more than a moment
        self.untried: dict[str, str] = {}  # by place: why
        self.hides_changes = False
        everything = {*scope.changed, *scope.neighbours}
        for table in self._catalog.objects(Kind.TABLE, everything) if everything else ():
            if copies.copy_of(table.name):
                copies.copy_table(table.name)
        views = self._catalog.objects(Kind.VIEW, scope.changed) if scope.changed else []
        copies.unknown |= {v.key[1] for v in views if copies.copy_of(v.name)}  # until it is copied
        others = state.mentioning({"temporary"}) if scope.live else []
        self.programs = Programs(self._catalog, copies, scope.changed, others)
        self.programs.put(map(self._with_its_file, scope.live))
        self._old = self.programs.faults().keys() if scope.live else set()
        self._open: dict[Fault, Break] = {}

    def follow(self, stages: Sequence[Stage]) -> None:
        for stage in stages:
            for action in stage.actions:
                if isinstance(action, UsersSql):
                    self._follow_sql(stage, action)
                elif isinstance(action, ClaimNames) and self._follow_objects(action.transitions):
                    cause = f"the objects of revision {stage.move.revision} change"
                    self._look(Moment(stage, action, cause))
        self.breaks += () if self._is_blind else self._lost_triggers()

    def _with_its_file(self, live: Definition) -> Definition:
        """A routine's frozen text if that has the live code, so that lines count as in its file."""
        path = self._route.deployed.get(live.key)
        if not (path and live.kind in (Kind.PROCEDURE, Kind.FUNCTION)):
            return live
        frozen = replace(self._route[path], context=live.context)
        return frozen if frozen.has_code_of(live) else live

    def _lost_triggers(self) -> Iterator[Break]:
        """The project's triggers that a statement takes away from their tables for good."""
        for key, moment in self._moved.items():
            if not (path := self._route.final.get(key)):
                continue
            table = (trigger := self._route[path]).trigger.table
            is_renamed = not self._catalog.relation_kind(self._copies.copy_of(table) or table)
            if not (
                self.programs.is_trigger_of(key, table) or (is_renamed and self.programs.has(key))
            ):
                said = f"{trigger} (edit its file to have it created again) is gone from {table}"
                yield Break(Fault(key, "lost-trigger", table), said, moment)

    def _follow_sql(self, stage: Stage, action: UsersSql) -> None:
        if not action.is_foreseen:
            self.slow.add(action)
            self._go_blind(f"revision {stage.move.revision}", "its Python decides what it sends")
            return
        trial = StatementTrial(self._catalog, self._copies, self._sizes, action)
        for due in action.due:
            sole = due.expansion.sole
            ddl = TableDdl.of(sole, self._catalog.database) if sole else None
            if self._is_blind:
                trial.is_quick = False
                self.untried |= {due.place: "earlier SQL may have changed any table"} if ddl else {}
            elif sole and ddl and Consent.UNTRIED not in sole.allows:
                self._try(trial, due, sole, ddl)
                self._move_triggers(
                    sole, moment := Moment(stage, action, f"{due.place} runs: {sole}")
                )
                self._look(moment)
            else:
                if sole:
                    trial.prepare(due, sole)
                trial.is_quick &= sole is not None
                if self._pass_over(trial, due):
                    self._look(Moment(stage, action, f"{due.place} runs: {due.statement}"))
        self.slow |= set() if trial.is_quick and len(action.due) <= _MOST_QUICK else {action}

    def _try(self, trial: StatementTrial, due: Due, statement: Statement, ddl: TableDdl) -> None:
        is_unknown = any(name.lower() in self._copies.unknown for name in ddl.tables)
        doubt = "its table's shape is unknown" if is_unknown else trial.run(due, statement, ddl)
        if doubt:
            trial.is_quick = False
            self._give_up(statement, due.place, doubt)

    def _move_triggers(self, statement: Statement, moment: Moment) -> None:
        renames = [(old.table, new.table) for old, new in renamed_tables(statement)]
        dropped = statement.objects if statement.cursor().accept("DROP TABLE") else ()
        for table, new_table in (*renames, *((each.name, None) for each in dropped)):
            for key in self.programs.move_triggers(table, new_table):
                self._moved.setdefault(key, moment)

    def _pass_over(self, trial: StatementTrial, due: Due) -> bool:
        """Take note of what a statement may do that is not run. True if it removes a program."""
        removes = False
        for each in due.expansion.statements:
            trial.note(each)
            if each.temporary_table:
                self._copies.unknown.add(each.temporary_table.lower())
            names = [n for n in each.objects if n.database in (None, self._catalog.database)]
            if each.verb.startswith(UNKNOWN) or UNKNOWN in repr(each.objects):
                self._go_blind(due.place, "it builds SQL that is known only as it runs")
            elif _KEEPS_THE_SHAPE.search(each.code):
                self.untried[due.place] = f"it would move rows: {each}"
            elif names and names[0].kind in (Kind.TABLE, Kind.VIEW) and each.verb != "TRUNCATE":
                is_sure = each is due.expansion.sole
                why = f"{'it is not run on copies' if is_sure else 'it may run'}: {each}"
                self._give_up(each, due.place, why)
            elif each.objects and not names:
                self.untried[due.place] = "it changes another database"
            for kind, _, name in names:
                removes |= self.programs.has((kind, name.lower()))
                self.programs.remove((kind, name.lower()))
        return removes

    def _follow_objects(self, transitions: Sequence[Transition]) -> bool:
        """Returns whether any of them bears on the copies."""
        puts, bears = [], False
        for each in (
            t
            for t in transitions
            if t.kind not in (Kind.GRANT, Kind.ROWS) and (t.creates or t.removes)
        ):
            bears |= self.programs.has(each.key)
            self.programs.remove(each.key)
            if each.kind is Kind.TABLE:
                self._copies.give_up_on(each.source.name)
            elif each.verb is Verb.DROP and each.kind is Kind.VIEW:
                self._copies.drop(each.source.name)
            elif each.creates and (
                uses_any(each.wanted, self._names) or each.key[1] in self._names
            ):
                puts.append(each.wanted)
        self.programs.put(puts)
        return bears or bool(puts)

    def _give_up(self, statement: Statement, place: str, why: str) -> None:
        self.hides_changes = True
        self.untried.setdefault(place, why)
        renamed = (each.table for pair in renamed_tables(statement) for each in pair)
        for name in (*(each.name for each in statement.objects), *renamed):
            self._copies.give_up_on(name)
        self._forget_open_breaks()

    def _go_blind(self, place: str, why: str) -> None:
        self._is_blind = self.hides_changes = True
        self.untried.setdefault(place, why)
        self._forget_open_breaks()

    def _forget_open_breaks(self) -> None:
        """SQL that was not tried may mend them. The lint after the run finds those that stay."""
        self.breaks = [each for each in self.breaks if each.ends]
        self._old, self._open = {*self._old, *self._open}, {}

    def _look(self, moment: Moment) -> None:
        if self._is_blind:
            return
        faults = {f: said for f, said in self.programs.faults().items() if f not in self._old}
        for fault in self._open.keys() - faults.keys():
            self._open.pop(fault).ends = moment
        for fault in (each for each in faults if each not in self._open):
            self._open[fault] = Break(fault, faults[fault], moment)
            self.breaks.append(self._open[fault])
