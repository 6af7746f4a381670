"""Find what `pull` cannot carry from a database into files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.objects import LiveObject
from lifekit.sql.definition import Definition, Kind
from lifekit.sql.lexer import quote
from lifekit.sql.schemas import OWN, databases_named
from lifekit.sql.server import Server
from lifekit.text import some

_BY_HAND = "Create it in a step."


def of_database(catalog: Catalog) -> Iterator[str]:
    """A warning for each object of a kind that lifekit does not manage, such as a package."""
    others = catalog.session.rows(
        "SELECT LOWER(ROUTINE_TYPE), ROUTINE_NAME FROM information_schema.ROUTINES "
        "WHERE ROUTINE_SCHEMA = DATABASE() AND ROUTINE_TYPE NOT IN ('PROCEDURE', 'FUNCTION')"
    )
    if not catalog.is_mariadb and catalog.server.release >= (9, 2):
        others += catalog.session.rows(
            "SELECT 'library', LIBRARY_NAME FROM information_schema.LIBRARIES "
            "WHERE LIBRARY_SCHEMA = DATABASE()"
        )
    return (f"Left out the {kind} {name}. {_BY_HAND}" for kind, name in others)


def of_databases(
    definitions: Iterable[Definition], own: str, schemas: Mapping[str, str]
) -> Iterator[str]:
    """A warning for each unmapped database that the texts name, which any copy would reach into."""
    naming = defaultdict(list)
    for each in definitions:
        for name in databases_named(each.rest, each.context.sql_mode):
            naming[name].append(str(each))
    for name in sorted(naming.keys() - {*schemas, *schemas.values()}):
        remedy = (
            f'Take that name out of the files, or map it to "{OWN}" under [tool.lifekit.schemas].'
            if name == own
            else "Map it in the schemas of each environment."
        )
        yield (
            f"The text of {some(naming[name])} names the database {name}, and will reach into it "
            f"from any copy. {remedy}"
        )


def of_event(live: LiveObject) -> str | None:
    """Why an event cannot be pulled from this server, or None if it can."""
    if live.kind is Kind.EVENT and live.definition and " ON " in live.definition.event.status:
        return (
            f"The {live} is disabled because this is a replica, which hides whether it runs. "
            f"Pull from the primary, or leave it out with --skip {live.name}."
        )
    return None


def loses_returns(live: Definition, saved: Definition, server: Server) -> bool:
    """Whether saving as a file changed the meaning, by making LF of a CRLF between quotes."""
    is_foreign = live.kind in (Kind.PROCEDURE, Kind.FUNCTION) and live.routine.language != "SQL"
    return not (is_foreign or server.is_same(live.rest, saved.rest, live.context.sql_mode))


def with_sequence_options(catalog: Catalog, table: Definition, live: LiveObject) -> Definition:
    """The table, with a statement that sets its start, increment and limits if it is a sequence."""
    if live.extra != "SEQUENCE":
        return table
    name = quote(live.name)
    shown = catalog.session.rows(f"SHOW CREATE SEQUENCE {name}")[0][1]
    options = shown.partition(name)[2].partition(" ENGINE=")[0]
    return replace(table, fills=(f"ALTER SEQUENCE {name}{options} RESTART",))
