"""Put the working files of rows on a throwaway database, over those of the newest revision."""

from collections.abc import Iterator
from dataclasses import replace

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.repair import mending
from lifekit.deploy.revisions.changes import Change
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import REPAIR, Move, Route
from lifekit.deploy.revisions.row_files import is_frozen_as, working_rows
from lifekit.deploy.settings import Settings
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.rows import RowSet, read_rows

# The rows that came from a working file and are in no revision, so that they can go again.
UNFROZEN = "lk_built_rows"
_COLUMNS = "(name VARCHAR(64) PRIMARY KEY, rows_text LONGTEXT) CHARSET utf8mb4 COLLATE utf8mb4_bin"


def sync_rows(catalog: Catalog, history: RevisionHistory, settings: Settings) -> list[Definition]:
    """Return the files that differ from the newest revision, or did so the last time."""
    working, newest = working_rows(history.project.rows), history.paths_at("heads")
    stored = catalog.rows_if_any(f"SELECT name, rows_text FROM {UNFROZEN}")
    earlier = {
        each.key: each for each in (Definition(Kind.ROWS, n, "", text) for n, text in stored)
    }
    edited = {
        key: each
        for key, each in working.items()
        if key in earlier or key not in newest or not is_frozen_as(history, newest[key], each)
    }
    gone = {key: replace(each, rest="") for key, each in earlier.items() if key not in working}
    texts = {f"new {key[1]}": each for key, each in (edited | gone).items()}
    texts |= {f"old {key[1]}": each for key, each in earlier.items()}
    from_earlier = [Change(f"old {name}", f"new {name}") for _, name in earlier]
    from_frozen = [Change(newest.get(key), f"new {key[1]}") for key in edited]
    for changes in filter(None, (from_earlier, from_frozen)):
        moves, heads = [Move(REPAIR, "working files", changes)], catalog.revisions()
        route = Route(history, heads, moves, frozenset(), {}, {}, {}, {}, working=texts)
        with mending(catalog, route, settings) as run:
            run.carry_out(changes)
    if texts:
        catalog.session.run(f"CREATE TABLE IF NOT EXISTS {UNFROZEN} {_COLUMNS}")
        catalog.session.run(f"DELETE FROM {UNFROZEN}")
        for rows in _unfrozen(edited, history):
            catalog.session.run(f"INSERT INTO {UNFROZEN} VALUES (%s, %s)", rows.table, rows.text())
    return list(edited.values())


def _unfrozen(edited: dict[Key, Definition], history: RevisionHistory) -> Iterator[RowSet]:
    newest = history.paths_at("heads")
    for key, file in edited.items():
        rows, frozen = read_rows(file), history.rows(newest[key]) if key in newest else None
        if not (frozen and rows.is_like(frozen)):
            added = rows.not_in(frozen) if frozen else list(rows.rows)
            yield replace(rows, rows=dict.fromkeys(added, 0), comments={})
