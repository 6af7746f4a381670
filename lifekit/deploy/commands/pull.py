"""Bring a live database's objects into a project's files."""

import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from lifekit.db.diagnosis import error_number
from lifekit.deploy.check import failure_to_open
from lifekit.deploy.commands import omissions
from lifekit.deploy.commands.check_release import Status, of_tables, unfinished
from lifekit.deploy.commands.init import set_option
from lifekit.deploy.commands.pulled_grants import GrantPull
from lifekit.deploy.commands.pulled_rows import RowPull
from lifekit.deploy.commands.revision import write_revision
from lifekit.deploy.database.accounts import unreadable
from lifekit.deploy.database.catalog import Catalog, UnknownSyntaxError
from lifekit.deploy.database.exact_tables import exactly
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.kinds.trigger import group_of, live_order, misplaced, placed
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import is_scratch
from lifekit.deploy.planning import fitness
from lifekit.deploy.planning.comparison import Comparer, stated_definer
from lifekit.deploy.project import OTHER_TOOLS_TABLES
from lifekit.deploy.revisions import notes
from lifekit.deploy.revisions.freezing import Pending, inheriting
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.settings import Settings
from lifekit.errors import DeployError
from lifekit.files import write_whole
from lifekit.progress import progress
from lifekit.sql import merging, schemas
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings
from lifekit.sql.editing import rewrite
from lifekit.sql.file_text import decoded, read_text
from lifekit.sql.grants import Grant, grant_lines
from lifekit.sql.lexer import scan, unquote, with_escaped_returns
from lifekit.sql.ordering import used_first
from lifekit.sql.sources import definitions_in, file_stem, read_folder, script_for
from lifekit.text import some

# The mode for views and tables: SHOW CREATE writes for it, and it accepts any that exists.
_PLAIN_MODE = "NO_ENGINE_SUBSTITUTION"
_OWN_VERSION_TABLE = "lk_version"
_INVALID_VIEW = 1356


@dataclass
class Pulled:
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # local edits that the database contradicts
    table_diffs: dict[str, str] = field(default_factory=dict)  # by heading
    baseline: Path | None = None


@dataclass(frozen=True)
class Choices:
    skip: Collection[str] = ()  # the names of the objects to leave out
    rows: Collection[str] = ()  # the tables of which all rows go into files
    grants: bool = False


def pull(
    catalog: Catalog, history: RevisionHistory, settings: Settings, choices: Choices | None = None
) -> Pulled:
    return _Pull(catalog, history, settings, choices or Choices()).run()


class _Pull:
    """One pull. A file is rewritten only if the live object was changed and the file was not."""

    def __init__(
        self, catalog: Catalog, history: RevisionHistory, settings: Settings, choices: Choices
    ) -> None:
        # Without these, information_schema would hide objects and say nothing.
        fitness.check_privileges(catalog, ("SELECT", "SHOW VIEW", "TRIGGER", "EVENT"))
        if not catalog.sees_all_procedures():
            fitness.check_privileges(catalog, ["EXECUTE"])
        self._catalog, self._history, self._settings = catalog, history.written, settings
        self._site, self._adapted = history.site, history.adapted
        self._project, self._result = history.project, Pulled()
        self._snapshot = catalog.snapshot()
        self._skip = {name.lower() for name in choices.skip}
        self._choices = choices
        if unknown := self._skip - {live.key[1] for live in self._snapshot}:
            raise DeployError(f"--skip names {min(unknown)}, which the database does not hold.")
        self._comparer = Comparer(catalog, history.project, settings)
        self._is_first = not history.tips_at("heads")
        self._revisions = () if self._is_first else catalog.revisions()
        self._deployed = history.paths_at(self._revisions) or history.first_paths()
        self._order = history.firing_order(
            history[path] for key, path in self._deployed.items() if key[0] is Kind.TRIGGER
        )
        self._firing = live_order(self._snapshot.of_kind(Kind.TRIGGER))

    def run(self) -> Pulled:
        files, lives = read_folder(self._project.procedures), self._wanted_objects()
        pulled = {}
        self._catalog.read_ahead(lives.values())
        with progress("Pulling", len(lives)) as advance:
            for key, live in lives.items():
                try:
                    pulled[key] = self._as_file(live)
                except UnknownSyntaxError as error:
                    self._warn(f"Left out the {live}. {error}")
                advance()
        self._result.warnings += omissions.of_database(self._catalog)
        edits: dict[Path, dict[Key, Definition | None]] = defaultdict(dict)
        new: list[Definition] = []
        hotfixes: list[Definition] = []
        for key in dict.fromkeys([*pulled, *self._vanished()]):
            file = files.get(key)
            if merged := self._merged(key, lives.get(key), file, pulled.get(key)):
                pulled[key] = merged
            elif not self._should_write(key, lives.get(key), file, pulled.get(key)):
                continue
            if key in self._deployed and key in lives and (hotfix := lives[key].definition):
                hotfixes.append(hotfix)
            if key in lives and (obstacle := omissions.of_event(lives[key])):
                raise DeployError(obstacle)
            if file and file.place:
                edits[file.place.path][key] = pulled.get(key)
                verb = "Updated" if key in pulled else "Removed"
                self._result.changes.append(f"{verb} the {file} in {self._shown(file.place.path)}")
            elif key in pulled:
                new.append(pulled[key])
        grants, rows = self._grants(files, lives), self._rows()
        if self._is_first:
            self._write_baseline([*pulled.values(), *rows, *(each.definition for each in grants)])
        else:
            self._name_tables()
        newest = self._history.paths_at("heads")
        blocking = (
            key
            for key in (each.key for each in hotfixes)
            if newest.get(key) != self._deployed[key]
            and not self._matches(self._history[self._deployed[key]], lives[key])
        )
        notes.note_pulled(self._history.folder, hotfixes, blocking)
        self._write_grants(grants)
        for each in rows:
            assert each.place
            each.place.path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(each.place.path, [each.rest.encode()])
            self._result.changes.append(f"Wrote {self._shown(each.place.path)}")
        for path, changes in edits.items():
            rewrite(path, changes)
        self._write_files(new)
        fresh = [pulled[key] for key in pulled if key not in self._deployed]
        self._result.warnings += omissions.of_databases(
            [*fresh, *hotfixes], self._catalog.database, self._site.schemas
        )
        return self._result

    def _merged(
        self, key: Key, live: LiveObject | None, file: Definition | None, pulled: Definition | None
    ) -> Definition | None:
        """A hotfix merged with a pending revision's edit, or None if there is no clean merge."""
        newest = self._history.paths_at("heads").get(key) if file and pulled else None
        if not (live and file and pulled and newest) or self._settings.overwrite:
            return None
        base, edited = self._history[self._deployed.get(key, newest)], self._history[newest]
        is_frozen = edited != base and inheriting(file, edited) == edited
        if not is_frozen or self._matches(base, live) or self._matches(edited, live):
            return None
        if self._history.settles(newest, live.definition):
            return None
        rest = merging.merged(base.rest, file.rest, pulled.rest)
        return replace(file, rest=rest) if rest else None

    def _grants(self, files: dict[Key, Definition], lives: dict[Key, LiveObject]) -> list[Grant]:
        stated = (each for each in files.values() if each.kind is Kind.GRANT)
        mapped = {each: self._project.grant_for(each, self._settings) for each in stated}
        known = {each.definition.key for each in mapped.values()}
        pulling = GrantPull(self._catalog, lives, self._skip)
        grants, warnings = pulling.run(known, is_wanted=self._choices.grants)
        self._result.warnings += warnings
        deployed = self._history.paths_at(self._revisions)
        for each in (
            e for e, grant in mapped.items() if e.key in deployed and pulling.is_revoked(grant)
        ):
            self._warn(
                f"The {each} is no longer held. If that is meant, take it out of {each.place}. "
                "Otherwise `lifekit repair` gives it back."
            )
        return grants

    def _rows(self) -> list[Definition]:
        overwrite = self._settings.overwrite
        pulling = RowPull(self._catalog, self._history, self._deployed, overwrite=overwrite)
        pulled = pulling.run(self._choices.rows)
        self._result.warnings += pulled.warnings
        self._result.kept += pulled.kept
        return pulled.files

    def _write_grants(self, grants: list[Grant]) -> None:
        if grants:
            file = self._project.procedures / "grants.sql"
            old = read_text(file).rstrip() if file.exists() else ""
            ending = "" if not old or scan(old)[-1][0] == ";" else "\n;"
            lines = filter(None, [old + ending, *grant_lines(grants)])
            write_whole(file, (f"{line}\n".encode() for line in lines))
            self._result.changes.append(f"Wrote the grants to {self._shown(file)}")

    def _name_tables(self) -> None:
        """Warn of tables that were changed outside any revision."""
        if halves := unfinished(self._catalog, self._history):
            self._warn(f"The tables were not compared, as {halves[0]}. Finish that first.")
            return
        findings, new = of_tables(self._catalog, self._history)
        changed = [each.subject.name for each in findings if each.status is not Status.CANNOT_SEE]
        if changed or new:
            self._warn(
                f"The table {some([*changed, *new], 10)} was changed outside any revision, and no "
                "file holds that. Write it as SQL, and freeze it with `lifekit revision --before "
                "FILE`. Then upgrade this database with --skip-steps REVISION, and the others "
                "as usual."
            )
        for each in (each for each in findings if each.diff):
            self._result.table_diffs[f"The {each.subject}, as recorded (-) and live (+):"] = (
                each.diff
            )
        for live in filter(None, (self._snapshot.named(Kind.TABLE, name) for name in new)):
            if live.definition:
                text = f"{exactly(self._catalog, live.definition).statement()};"
                self._result.table_diffs[f"The {live} is new:"] = text

    def _wanted_objects(self) -> dict[Key, LiveObject]:
        lives: dict[Key, LiveObject] = {}
        for live in self._snapshot:
            if live.kind is Kind.TABLE or is_scratch(live.name) or self._is_skipped(live):
                continue
            failure = failure_to_open(self._catalog, live.name) if live.kind is Kind.VIEW else None
            if (
                failure
                and error_number(failure) == _INVALID_VIEW
                and live.key not in self._deployed
            ):
                self._warn(f"Left out the {live}, which no longer opens and so cannot be rebuilt.")
            elif lives.setdefault(live.key, live) is not live:
                self._warn(f"Left out the {live}: only letter case tells it from another's name.")
        return lives

    def _is_skipped(self, live: LiveObject) -> bool:
        if live.key[1] in self._skip:
            self._warn(f"Left out the {live}, as asked.")
        return live.key[1] in self._skip

    def _vanished(self) -> list[Key]:
        """The deployed objects that were dropped by hand, and are not events that expired."""
        deployed = (
            self._history[path] for path in self._history.paths_at(self._revisions).values()
        )
        return [
            each.key
            for each in deployed
            if each.kind.has_code and not self._snapshot.find(each)
            if not KINDS[each.kind].may_vanish(each, None, "9999")
        ]

    def _should_write(
        self, key: Key, live: LiveObject | None, file: Definition | None, pulled: Definition | None
    ) -> bool:
        """Whether the file is to follow the database. A conflicting edit is kept and reported."""
        base = self._history[self._deployed[key]] if key in self._deployed else None
        is_edited = (inheriting(file, base) if file and base else file) != base
        if file == pulled:
            return False
        if base and live and self._matches(base, live):
            return is_edited and self._settings.overwrite
        if not is_edited or self._settings.overwrite:
            return True
        newest = self._history.paths_at("heads").get(key)
        is_settled = live and self._history.settles(newest, live.definition)
        if not (is_settled or (file and live and self._matches(file, live))):
            where = self._shown(file.place.path) if file and file.place else "a deleted file"
            self._result.kept.append(f"the {live or base} in {where}")
        return False

    def _matches(self, definition: Definition, live: LiveObject) -> bool:
        differences = self._comparer.differences(self._adapted(definition), live)
        return not (differences or self._is_misplaced(definition))

    def _is_misplaced(self, definition: Definition) -> bool:
        if definition.kind is not Kind.TRIGGER:
            return False
        group = group_of(definition)
        return bool(misplaced(self._order[group], self._firing[group]))

    def _as_file(self, live: LiveObject) -> Definition:
        """A live object's definition, as it will read back from its file."""
        definition = live.definition
        if not definition:
            raise DeployError(
                f"{unreadable(self._catalog, live)}\nOr leave it out, with --skip {live.name}."
            )
        context = definition.context
        if context.sql_mode is None:
            context = context._replace(sql_mode=_PLAIN_MODE)
        if context.collation == self._catalog.default_collations.get(context.charset or ""):
            context = context._replace(collation=None)
        # A comment at the very end would swallow the delimiter.
        rest = definition.rest[: scan(definition.rest, context.sql_mode)[-1].end()]
        rest = with_escaped_returns(rest, context.sql_mode)
        base = self._history[self._deployed[live.key]] if live.key in self._deployed else None
        definition = self._as_written(replace(definition, rest=rest, context=context), base)
        if live.kind is Kind.TRIGGER:
            definition = placed(definition, self._placement(definition, base))
        mapped = base and stated_definer(base, self._project, self._settings)
        if base and mapped != base.definer and mapped in (live.definer, "CURRENT_USER"):
            definition = definition.with_definer(base.header.definer)  # undo the mapping
        path = self._project.procedures / f"{live.name}.sql"
        saved = definitions_in(decoded(script_for(definition).encode(), path).text, path)[0]
        if "\r" in rest and omissions.loses_returns(definition, saved, self._catalog.server):
            raise UnknownSyntaxError(
                "It has a carriage return between quotes, which a file cannot keep. Write that "
                "as CHAR(13) in the database, and pull again."
            )
        return saved

    def _as_written(self, definition: Definition, base: Definition | None) -> Definition:
        """The definition with this environment's mapping of databases and events undone."""
        back = {new: old for old, new in self._site.schemas.items() if new != schemas.OWN}
        rest = schemas.mapped(definition.rest, back, definition.context.sql_mode)
        if base and base.kind is Kind.EVENT and self._site.disables_events:
            states = f"ON COMPLETION {base.event.completion} {base.event.status}"
            rest = rest.replace("ON COMPLETION PRESERVE DISABLE", states, 1)
        return replace(definition, rest=rest)

    def _placement(self, trigger: Definition, base: Definition | None) -> tuple[str, str] | None:
        """The FOLLOWS or PRECEDES for a trigger's file that gives the live order of firing."""
        group = group_of(trigger)
        if base and group_of(base) == group and not self._is_misplaced(base):
            return base.trigger.placement
        firing = self._firing[group]
        if at := firing.index(trigger.name):
            return "FOLLOWS", firing[at - 1]
        old = [name for name in firing if any(name in each for each in self._order[group])]
        is_chained_anew = base or not old or self._is_misplaced(trigger)
        return None if is_chained_anew else ("PRECEDES", old[0])

    def _write_files(self, definitions: list[Definition]) -> None:
        stems: dict[Path, set[str]] = {}
        for definition in definitions:
            folder = self._project.procedures / KINDS[definition.kind].folder
            if folder not in stems:
                folder.mkdir(exist_ok=True)
                stems[folder] = {path.stem.lower() for path in folder.iterdir()}
            file = folder / f"{file_stem(definition.name, stems[folder])}.sql"
            file.write_bytes(script_for(definition).encode())
            self._result.changes.append(f"Wrote {self._shown(file)}")

    def _write_baseline(self, definitions: list[Definition]) -> None:
        """Write the first revision. A joined project's own revisions create its tables."""
        catalog, project = self._catalog, self._project
        tables = [] if project.alembic else self._tables()
        if not (tables or definitions):
            return
        if not project.alembic:
            known = {script.revision for script in self._history.leading_to("heads")}
            if set(catalog.revisions()) - known:  # they are another project's
                self._result.changes.append(
                    set_option(project, "version_table", _OWN_VERSION_TABLE)
                )
        if not project.collation and catalog.collation != catalog.default_collations["utf8mb4"]:
            self._result.changes.append(set_option(project, "collation", catalog.collation))
        found = [Pending(each, None, Path()) for each in used_first([*tables, *definitions])]
        self._result.baseline = write_revision(self._history, found, "Baseline")

    def _tables(self) -> list[Definition]:
        project = self._project
        bookkeeping = {*project.bookkeeping, _OWN_VERSION_TABLE}
        bookkeeping |= {unquote(self._catalog.version_table), "alembic_version"}
        tables: dict[Key, Definition] = {}
        # A column's default may need a sequence.
        for live in sorted(self._snapshot.of_kind(Kind.TABLE), key=lambda t: t.extra != "SEQUENCE"):
            if live.name in bookkeeping or self._is_skipped(live):
                continue
            if live.name in OTHER_TOOLS_TABLES:
                self._warn(f"Left out the {live}, which is another migration tool's history.")
            elif live.key in tables:
                self._warn(f"Left out the {live}. Create it in a step.")
            elif not live.definition:
                raise unreadable(self._catalog, live)
            else:
                table = self._as_written(exactly(self._catalog, live.definition), None)
                table = replace(table, context=SessionSettings(_PLAIN_MODE))
                tables[live.key] = omissions.with_sequence_options(self._catalog, table, live)
        return list(tables.values())

    def _warn(self, text: str) -> None:
        self._result.warnings.append(text)

    def _shown(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._project.root)).as_posix()
