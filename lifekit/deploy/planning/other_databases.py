"""Warn where a run's SQL reaches a database that its author may not have meant."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lifekit.deploy.planning.plan import Stage, Verb
from lifekit.deploy.planning.state import State
from lifekit.deploy.sql.definition import Definition
from lifekit.deploy.sql.schemas import OWN, databases_named, named_in_strings
from lifekit.text import some


def warnings(stages: Sequence[Stage], state: State) -> Iterator[str]:
    project, own = state.project, state.server.database
    if project.is_rehearsal:
        return
    schemas = state.route.history.site.schemas
    sources = [o.source for stage in stages for o in stage.operations if o.verb is not Verb.DROP]
    yield from misplaced(
        sources, {old for old, new in schemas.items() if new in (OWN, own)} | {own}
    )
    if not (environment := project.environment(state.settings)):
        return
    texts = [(str(each), each.rest, each.context.sql_mode) for each in sources]
    texts += [
        (f"step {stage.move.revision}/{step.name}", statement.text, statement.sql_mode)
        for stage in stages
        for step in (*stage.before, *stage.after)
        for statement in step.file.statements(step.start)
    ]
    unmapped: dict[str, dict[str, None]] = defaultdict(dict)
    elsewhere = [old for old, new in schemas.items() if old not in (new, own)]
    for name, text, mode in texts:
        for database in databases_named(text, mode) - {own, *schemas.values()}:
            unmapped[database][name] = None
        for database in named_in_strings(text, elsewhere, mode):
            yield f"The {name} has {database} in a string, where no name is mapped."
    for database, names in sorted(unmapped.items()):
        yield (
            f"The {some(list(names))} will reach the database {database}, which the environment "
            f"{environment} does not map. Add it to its schemas, under its own name if it is meant."
        )


def misplaced(definitions: Sequence[Definition], own_names: set[str]) -> Iterator[str]:
    for each in definitions:
        if each.place and each.place.database and each.place.database not in own_names:
            yield (
                f"{each.place.path.name} puts the {each} into the database {each.place.database}. "
                "It will go into the target's database instead."
            )
