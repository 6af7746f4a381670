"""Refuse SQL that would get past an environment's map, or past its ban on events."""

from collections.abc import Iterable, Iterator, Sequence

from lifekit.deploy.planning.plan import Stage, Verb
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.deploy.sql.adapting import with_event_disabled
from lifekit.deploy.sql.definition import Definition, Kind
from lifekit.deploy.sql.expansion import Expander, Programs
from lifekit.deploy.sql.schemas import OWN, databases_named
from lifekit.deploy.sql.statement import UNKNOWN, Statement


class Bounds:
    """It judges texts that have been mapped."""

    def __init__(self, project: Project, settings: Settings, own: str) -> None:
        self._site, self._own = project.site(settings), own
        self._environment = project.chosen_environment(settings)
        self._allowed = {name.lower() for name in (own, *self._site.schemas.values())}
        self._mapped = {name.lower() for name in self._site.schemas}
        self.is_active = bool(self._environment or self._mapped) and not project.is_rehearsal

    def breaches(self, statements: Iterable[Statement]) -> list[str]:
        found = []
        for each in statements if self.is_active else ():
            found += self._of_names(databases_named(each.code, each.sql_mode))
            if self._site.disables_events and with_event_disabled(each) is not each:
                found.append(
                    f"this would enable an event, which the environment {self._environment} "
                    "disables. Write the statement plainly, or put the event into a file"
                )
        return list(dict.fromkeys(found))

    def of_objects(self, stages: Sequence[Stage], programs: Programs) -> Iterator[str]:
        puts = (o for s in stages for o in s.operations if o.verb in (Verb.CREATE, Verb.REPLACE))
        for source in (each.source for each in puts if self.is_active):
            found = self._of_names(databases_named(source.statement(), source.context.sql_mode))
            if source.kind is Kind.PROCEDURE and "'" in source.rest.replace('"', "'"):
                body = Statement(source.routine.body.encode(), sql_mode=source.context.sql_mode)
                found += self.breaches(Expander(programs).expand(body).statements)
            yield from (f"In the {source}, {each}." for each in dict.fromkeys(found))

    def misplaced(self, stages: Sequence[Stage]) -> Iterator[str]:
        own = {old for old, new in self._site.schemas.items() if new in (OWN, self._own)}
        sources = [o.source for s in stages for o in s.operations if o.verb is not Verb.DROP]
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
