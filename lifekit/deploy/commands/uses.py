"""Who reads, writes or calls a column, table, view or routine."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from lifekit.deploy.commands.lint.program import Program
from lifekit.deploy.commands.lint.reading import finding_at, live_programs
from lifekit.deploy.commands.lint.report import Finding, Report
from lifekit.deploy.commands.lint.usage import Schema, uses_in
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.deploy.sql.anatomy import Cursor
from lifekit.deploy.sql.definition import Key, Kind
from lifekit.errors import InvalidInputError

_Subject = tuple[Kind, str, str | None]  # a view counts as a table; the last is a column


@dataclass(frozen=True)
class Hit:
    kind: Kind
    name: str
    file: Path | None
    line: int
    access: str  # reads, writes, calls, or is on
    how: str = ""  # *, NEW., OLD. or NATURAL
    through: tuple[str, ...] = ()  # from what it names, to what uses the subject


@dataclass
class Answer:
    hits: list[Hit] = field(default_factory=list)
    unseen: list[Finding] = field(default_factory=list)


def uses(catalog: Catalog, history: RevisionHistory, settings: Settings, name: str) -> Answer:
    report, schema = Report(), Schema(catalog)
    programs = live_programs(catalog, history, settings, report)
    subjects = _subjects(name, schema, programs)
    index: dict[_Subject, list[Hit]] = defaultdict(list)
    for program in programs.values():
        for subject, hit in _hits_in(program, schema):
            index[subject].append(hit)
    answer = Answer(unseen=[*report.cannot_see, *report.unchecked, *_dynamic(programs.values())])
    pending: list[tuple[_Subject, tuple[str, ...]]] = [(each, ()) for each in subjects]
    seen = set(subjects)
    for subject, through in pending:  # which grows: the nearest come first
        for hit in dict.fromkeys(index[subject]):
            answer.hits.append(replace(hit, through=through))
            user = (Kind.TABLE if hit.kind is Kind.VIEW else hit.kind, hit.name.lower(), None)
            if user not in seen:
                seen.add(user)
                pending.append((user, (f"{hit.kind.lower()} {hit.name}", *through)))
    return answer


def _subjects(text: str, schema: Schema, programs: Mapping[Key, Program]) -> list[_Subject]:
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
    for statement in program.statements:
        for use in uses_in(statement, schema, table):
            access = "writes" if use.writes else "reads"
            if not use.is_hidden:
                yield (
                    (Kind.TABLE, use.table, use.column),
                    hit(statement.position(use.at), access, use.how),
                )
        for (kind, name), _, at in schema.calls_in(statement):
            yield (kind, name, None), hit(statement.position(at), "calls")


def _dynamic(programs: Iterable[Program]) -> Iterator[Finding]:
    for program in programs:
        for position in (at for at, text in program.dynamic.items() if not text):
            yield finding_at(program.definition, position, "dynamic SQL")
