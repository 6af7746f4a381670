"""Refuse SQL that would get past an environment's map, or past its ban on events."""

import re
from collections.abc import Iterable, Iterator, Sequence

from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.sql.adapting import with_event_disabled
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.expansion import Expander, Programs
from lifekit.sql.lexer import scan
from lifekit.sql.schemas import OWN, databases_named, has_dynamic_sql
from lifekit.sql.statement import UNKNOWN, Effect, Statement

_MAY_RUN_TEXT = re.compile(r"(?i)\b(?:CALL|EXECUTE|EVENT)\b")


class Bounds:
    """The databases that SQL may name in the chosen environment, once the map is applied."""

    def __init__(self, project: Project, settings: Settings, own: str) -> None:
        self._site, self._own = project.site(settings), own
        self._environment = project.chosen_environment(settings)
        self._allowed = {name.lower() for name in (own, *self._site.schemas.values())}
        self._mapped = {name.lower() for name in self._site.schemas}
        self.is_active = bool(self._environment or self._mapped) and not project.is_rehearsal
        self.unreachable = self._mapped - self._allowed if self.is_active else set()
        self.disables_events = self.is_active and self._site.disables_events

    def breaches(self, statements: Iterable[Statement]) -> list[str]:
        found = []
        for each in statements if self.is_active else ():
            found += self._of_names(databases_named(each.code, each.sql_mode))
            if self.disables_events and with_event_disabled(each) is not each:
                found.append(
                    f"this would enable an event, which the environment {self._environment} "
                    "disables. Write the statement plainly, or put the event into a file"
                )
        return list(dict.fromkeys(found))

    def of_objects(
        self, created: Sequence[Definition], kept: Iterable[Definition], programs: Programs
    ) -> Iterator[tuple[Definition, str]]:
        """Each breach, with its object. `kept` are the procedures that are there afterwards."""
        if not self.is_active:
            return
        puts = list(created)
        if self._mapped and any(each.kind in (Kind.PROCEDURE, Kind.FUNCTION) for each in puts):
            # An unchanged procedure may build its SQL from what a changed routine returns.
            puts += [each for each in kept if has_dynamic_sql(each.rest)]
        for source in dict.fromkeys(puts):
            found = self._of_names(databases_named(source.statement(), source.context.sql_mode))
            if source.kind in (Kind.PROCEDURE, Kind.EVENT) and _MAY_RUN_TEXT.search(source.rest):
                text = KINDS[source.kind].body(source).encode()
                body = Statement(text, sql_mode=source.context.sql_mode)
                statements = Expander(programs).expand(body).statements
                found += [*self.breaches(statements), *self._of_names(self._in_strings(statements))]
            yield from ((source, each) for each in dict.fromkeys(found))

    def of_unmanaged(self, live: Definition) -> Iterator[str]:
        """The breaches of an object that no file defines, as a restored copy may bring along."""
        named = {name.lower() for name in databases_named(live.statement(), live.context.sql_mode)}
        for name in sorted(named & self.unreachable):
            yield f"it reaches the database {name}, which is mapped to another. Alter or drop it"
        is_running = live.kind is Kind.EVENT and live.event.status == "ENABLE"
        if is_running and self.disables_events:
            yield f"it is enabled, and {self._environment} disables events. Disable or drop it"

    def _in_strings(self, statements: Sequence[Statement]) -> set[str]:
        """The mapped names that may become a part of dynamic SQL that cannot be worked out."""
        if not any(UNKNOWN in each.text for each in statements):
            return set()
        reading = (each for each in statements if each.effect is Effect.READS)
        tokens = (token[0] for each in reading for token in scan(each.text, each.sql_mode))
        strings = " ".join(token.lower() for token in tokens if token[0] in "'\"")
        return {n for n in self.unreachable if re.search(rf"(?<![\w$.]){re.escape(n)}\b", strings)}

    def misplaced(self, sources: Sequence[Definition]) -> Iterator[str]:
        own = {old for old, new in self._site.schemas.items() if new in (OWN, self._own)}
        return misplaced(sources, own | {self._own})

    def _of_names(self, names: Iterable[str]) -> list[str]:
        strays = sorted({name.lower() for name in names if UNKNOWN not in name} - self._allowed)
        return [
            f"this would reach the database {name} by a way that no map follows. Write "
            f"{name}.table in the statement itself, or in one string of the same routine or file"
            if name in self._mapped
            else f"this would reach the database {name}, which the environment {self._environment} "
            "does not map. Add it to its schemas, under its own name if it is meant"
            for name in strays
            if name in self._mapped or self._environment
        ]


def misplaced(definitions: Sequence[Definition], own_names: set[str]) -> Iterator[str]:
    for each in definitions:
        if each.place and each.place.database and each.place.database not in own_names:
            yield (
                f"{each.place.path.name} puts the {each} into the database {each.place.database}. "
                "It will go into the target's database instead."
            )
