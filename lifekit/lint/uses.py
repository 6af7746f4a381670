"""Who reads, writes or calls a column, table, view or routine."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import chain
from pathlib import Path

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import InvalidInputError
from lifekit.lint.column_uses import Schema, uses_in
from lifekit.lint.program import Program
from lifekit.lint.reading import finding_at, live_programs
from lifekit.lint.report import Finding, Report
from lifekit.sql.anatomy import Cursor
from lifekit.sql.blocks import Fragment, split
from lifekit.sql.calls import key_of
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import scan, unquote
from lifekit.sql.nesting import outermost

_Subject = tuple[Kind, str, str | None]  # a view counts as a table; the last is a column
_COLUMN = "its column "
_EXPRESSION = re.compile(
    r"  (?:(?P<column>`.+?`) .*?\b(?:AS|DEFAULT|CHECK) "
    r"|(?:\w+ )+(?P<other>`.+?`) (?:CHECK |(?=.*\(\()))"
    r"(?P<expression>\w*\(.*)"
)


@dataclass(frozen=True)
class Hit:
    kind: Kind
    name: str
    file: Path | None
    line: int
    access: str  # reads, writes, calls, or is on
    how: str = ""  # *, LIKE, NEW., OLD., NATURAL, TYPE OF, or a part of a table
    through: tuple[str, ...] = ()  # from what it names, to what uses the subject


@dataclass
class Answer:
    hits: list[Hit] = field(default_factory=list)
    unseen: list[Finding] = field(default_factory=list)


def uses(catalog: Catalog, history: RevisionHistory, settings: Settings, name: str) -> Answer:
    report, schema = Report(), Schema(catalog)
    programs = live_programs(catalog, history, settings, report)
    subjects = _subjects(name, schema, programs)
    copies = _follow_copies(programs.values(), schema)
    index: dict[_Subject, list[Hit]] = defaultdict(list)
    for subject, hit in chain(
        _hits_in_tables(catalog), *(_hits_in(p, schema) for p in programs.values())
    ):
        index[subject].append(hit)
    answer = Answer(unseen=[*report.cannot_see, *report.unchecked, *_dynamic(programs.values())])
    pending: list[tuple[_Subject, tuple[str, ...]]] = [(each, ()) for each in subjects]
    seen = set(subjects)
    for subject, through in pending:  # which grows: the nearest come first
        users = [(each, f"{each[1]}.{each[2]}") for each in copies[subject]]
        for hit in dict.fromkeys(index[subject]):
            answer.hits.append(replace(hit, through=through))
            if hit.kind is not Kind.TABLE:
                kind = Kind.TABLE if hit.kind is Kind.VIEW else hit.kind
                users.append(((kind, hit.name.lower(), None), f"{hit.kind.lower()} {hit.name}"))
            elif hit.how.startswith(_COLUMN):
                column = hit.how.removeprefix(_COLUMN)
                users.append(((hit.kind, hit.name.lower(), column.lower()), f"{hit.name}.{column}"))
        for user, label in (each for each in users if each[0] not in seen):
            seen.add(user)
            pending.append((user, (label, *through)))
    return answer


def _follow_copies(programs: Iterable[Program], schema: Schema) -> dict[_Subject, list[_Subject]]:
    """For each column, its copies in tables that routines create. Adds those to the schema."""
    makers = [
        (name.lower(), each)
        for program in programs
        for each in program.statements
        if each.words[0] == "CREATE" and (name := _table_made_by(each))
    ]
    copies: dict[_Subject, list[_Subject]] = defaultdict(list)
    is_growing = True
    while is_growing:  # one may be made of another
        is_growing = False
        for name, statement in makers:
            for use in [each for each in uses_in(statement, schema) if each.table != name]:
                column = use.column if use.how else _alias_at(statement, use.at)
                source, copy = (Kind.TABLE, use.table, use.column), (Kind.TABLE, name, column)
                if use.column and column and copy not in copies[source]:
                    copies[source].append(copy)
                    schema.columns.setdefault(name, set()).add(column)
                    schema.relations.add(name)
                    is_growing = True
    return copies


def _table_made_by(statement: Fragment) -> str | None:
    cursor = Cursor(" ".join(token[0] for token in statement.tokens[:12]))
    if not cursor.accept(
        "CREATE TEMPORARY TABLE", "CREATE OR REPLACE TEMPORARY TABLE", "CREATE TABLE"
    ):
        return None
    cursor.accept("IF NOT EXISTS")
    return cursor.name()[1]


def _alias_at(statement: Fragment, at: int) -> str | None:
    """The name of the selected column that a token is part of."""
    start = [*statement.words, "SELECT"].index("SELECT") + 1
    for column in split(statement, start, outermost(statement.words, ["FROM"], start)):
        if statement.tokens[at] in column.tokens:
            return column.names[-1]
    return None


def _hits_in_tables(catalog: Catalog) -> Iterator[tuple[_Subject, Hit]]:
    """The columns that generated columns, defaults, checks and keys on expressions read."""
    catalog.read_ahead(tables := catalog.objects(Kind.TABLE))
    for table in filter(None, (each.definition for each in tables)):
        for number, line in enumerate(table.rest.splitlines(), 1):
            if found := _EXPRESSION.match(line):
                what = (
                    _COLUMN if found["column"] else "its check " if "CHECK" in line else "its key "
                )
                how = what + unquote(found["column"] or found["other"])
                hit = Hit(Kind.TABLE, table.name, None, number, "reads", how)
                names = (token[0] for token in scan(found["expression"]) if token[0][0] == "`")
                yield from (((Kind.TABLE, table.key[1], unquote(n).lower()), hit) for n in names)


def _subjects(text: str, schema: Schema, programs: Mapping[Key, Program]) -> list[_Subject]:
    """The objects or column that the user's name means. An unknown name is refused."""
    cursor = Cursor(text.lower().removesuffix("()"))
    table, name = cursor.name()
    known: dict[str, list[_Subject]] = defaultdict(list)
    for relation, columns in schema.columns.items():
        known[relation].append((Kind.TABLE, relation, None))
        known |= {f"{relation}.{each}": [(Kind.TABLE, relation, each)] for each in columns}
    for kind, routine in (key for key in programs if key[0] in (Kind.PROCEDURE, Kind.FUNCTION)):
        known[routine].append((kind, routine, None))
    wanted = text.lower() if cursor.peek() else ".".join(filter(None, [table, name]))
    if wanted not in known:
        alike = [each for each in known if each.endswith(f".{wanted}")]
        alike = alike[:5] or get_close_matches(wanted, known)
        raise InvalidInputError(
            f"The project has no table, view, routine or TABLE.COLUMN named {text}. "
            + (f"Try {' or '.join(alike)}." if alike else "Correct the name.")
        )
    return known[wanted]


def _hits_in(program: Program, schema: Schema) -> Iterator[tuple[_Subject, Hit]]:
    definition = program.definition
    file = definition.place.path if definition.place else None

    def hit(position: int, access: str, how: str = "") -> Hit:
        return Hit(definition.kind, definition.name, file, program.line(position), access, how)

    table = definition.trigger.table.lower() if definition.kind is Kind.TRIGGER else None
    if table:
        yield (Kind.TABLE, table, None), hit(0, "is on")
    for position, anchor, column in _anchors(definition, schema):
        yield (Kind.TABLE, anchor, column), hit(position, "reads", "TYPE OF")
    for statement in program.statements:
        for use in uses_in(statement, schema, table):
            access = "writes" if use.writes else "reads"
            if not use.is_hidden:
                yield (
                    (Kind.TABLE, use.table, use.column),
                    hit(statement.position(use.at), access, use.how),
                )
        for call in schema.calls_in(statement):
            yield (*key_of(call), None), hit(statement.position(call.at), "calls")


def _anchors(definition: Definition, schema: Schema) -> Iterator[tuple[int, str, str | None]]:
    """The tables and columns from which MariaDB's TYPE OF and ROW TYPE OF take their types."""
    tokens = scan(definition.rest, definition.context.sql_mode)
    names = [*(unquote(token[0]).lower() for token in tokens), *[""] * 5]
    for at in (at for at in range(len(tokens)) if names[at : at + 2] == ["type", "of"]):
        first = at + 2 + 2 * (names[at + 2 : at + 4] == [schema.database, "."])
        table = names[first]
        columns = schema.columns.get(table, ()) if names[at - 1] == "row" else [names[first + 2]]
        yield from ((tokens[at].start(), table, column) for column in (None, *columns))


def _dynamic(programs: Iterable[Program]) -> Iterator[Finding]:
    """A finding for each dynamic statement whose text is unknown, and so was not searched."""
    for program in programs:
        for position in (at for at, text in program.dynamic.items() if not text):
            yield finding_at(program.definition, position, "dynamic SQL")
