"""The table that tells how far each revision's steps have come."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.ledger import create_table
from lifekit.deploy.hazards import Probe
from lifekit.sql.lexer import literal, quote
from lifekit.sql.step_file import SHORT_HASH, StepFile

OWN_CODE = "op"  # in place of a file, for what a revision sends through Alembic
UNKNOWABLE = "?"


@dataclass
class Saved:
    """The column `session`: what a rerun needs to know besides the count."""

    at: int = 0  # how far past `done` the statement in doubt stands
    shapes: list[str | None] | None = None  # of that statement's objects, before it
    failed: bool = False  # the next statement has failed, and left nothing
    opener: int | None = None  # the START TRANSACTION that a COMMIT AND CHAIN has renewed
    escapes: dict[int, bool] = field(default_factory=dict)  # as StepFile takes them
    # Only a failure saves these three.
    values: dict[str, str] = field(default_factory=dict)  # of variables and settings, as SQL
    prepared: dict[str, str] = field(default_factory=dict)
    temporary: list[str] = field(default_factory=list)

    def as_json(self) -> str | None:
        usual = vars(Saved())
        unusual = {name: value for name, value in vars(self).items() if value != usual[name]}
        return json.dumps(unusual) if unusual else None


@dataclass(frozen=True)
class Progress:
    id: int
    revision: str
    action: str
    file: str
    done: int
    done_sha256: str | None
    started: str | None
    session: bytes | None
    file_sha256: str | None

    @property
    def saved(self) -> Saved:
        stored = json.loads(self.session or "{}")
        saved = Saved(**{name: stored[name] for name in vars(Saved()) if name in stored})
        saved.escapes = {int(number): has for number, has in saved.escapes.items()}
        return saved

    def place_in(self, file: StepFile) -> int | None:
        """The index of the statement to go on with. None if one that has run was edited."""
        if self.file_sha256 and (self.done_sha256 or "")[:SHORT_HASH] in file.ran_as:
            return len(file)
        return file.place_after(self.done, self.done_sha256)

    @property
    def has_begun(self) -> bool:
        return bool(self.done or self.started)

    @property
    def is_in_doubt(self) -> bool:
        is_unsure_code = self.file == OWN_CODE and self.done and not self.done_sha256
        return bool(self.started or is_unsure_code) and not self.file_sha256

    def __str__(self) -> str:
        if self.file == OWN_CODE:
            return f"{self.done or 'some'} of its own statements have run"
        if self.file_sha256:
            return f"{self.file} has run"
        return f"{self.file} stopped at its statement {self.done + 1}"


@dataclass(frozen=True)
class HalfDone:
    action: str
    revision: str
    files: tuple[Progress, ...]

    def __str__(self) -> str:
        return f"the {self.action} of revision {self.revision} is half done: {self.files[-1]}"

    @property
    def sentence(self) -> str:
        return f"T{str(self)[1:]}"

    @property
    def has_steps(self) -> bool:
        return any(each.file != OWN_CODE for each in self.files)


class StepRecords:
    """The table. Its writing methods return statements, so that a script can hold them too."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.table = quote(name)

    def one(self, catalog: Catalog, revision: str, action: str, file: str) -> Progress | None:
        return next(
            iter(self.read(catalog, f"{_of(revision, action)} AND file = {literal(file)}")), None
        )

    def read(self, catalog: Catalog, where: str = "TRUE") -> list[Progress]:
        columns = ", ".join(column.name for column in fields(Progress))
        rows = catalog.rows_if_any(f"SELECT {columns} FROM {self.table} WHERE {where} ORDER BY id")
        return [Progress(*row) for row in rows]

    def create(self) -> str:
        return create_table("lk_steps", self.name)

    def begin(self, revision: str, action: str, file: str) -> list[str]:
        values = ", ".join(map(literal, (revision, action, file)))
        return [
            self.create(),
            f"INSERT INTO {self.table} (revision, action, file) VALUES ({values}) "
            "ON DUPLICATE KEY UPDATE id = id",
        ]

    def update(self, revision: str, action: str, file: str, **values: int | str | None) -> str:
        def sql(value: int | str | None) -> str:
            return (
                "NULL"
                if value is None
                else literal(value)
                if isinstance(value, str)
                else str(value)
            )

        assigned = ", ".join(f"{column} = {sql(value)}" for column, value in values.items())
        where = f"{_of(revision, action)} AND file = {literal(file)}"
        return f"UPDATE {self.table} SET {assigned} WHERE {where}"

    def probe(self, revision: str, action: str) -> Probe:
        """How a script finds out whether the revision's steps have begun."""
        begun = f"{_of(revision, action)} AND (done OR started IS NOT NULL)"
        return Probe(f"EXISTS (SELECT 1 FROM {self.table} WHERE {begun})", (self.create(),))

    def forget(self, revision: str, action: str) -> str:
        return f"DELETE FROM {self.table} WHERE {_of(revision, action)}"


def half_done(records: Iterable[Progress], applied: Collection[str]) -> list[HalfDone]:
    """The moves of which statements have run, while the revision is not yet written down."""
    found: dict[tuple[str, str], list[Progress]] = {}
    for each in records:
        if (each.revision in applied) != (each.action == "upgrade"):
            found.setdefault((each.action, each.revision), []).append(each)
    begun = {move: files for move, files in found.items() if any(f.has_begun for f in files)}
    return [HalfDone(*move, tuple(files)) for move, files in begun.items()]


def _of(revision: str, action: str) -> str:
    return f"revision = {literal(revision)} AND action = {literal(action)}"
