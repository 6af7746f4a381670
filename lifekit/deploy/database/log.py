"""The table that tells who deployed what, when, and how it ended."""

import getpass
import json
import re
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.ledger import create_table
from lifekit.deploy.database.statements import DEPLOY_LOCK
from lifekit.sql.lexer import literal, quote

_COMMIT = " at commit "
DONE = "done"
RUNNING = "running"
CUT_OFF = "cut off"
CANARY = "canary"  # the action of an entry that is open until the target has passed its check


@dataclass(frozen=True)
class Entry:
    id: int
    started_at: datetime
    ended_at: datetime | None
    account: str
    operator: str | None
    action: str
    revision: str
    objects: list[str]
    overwritten: dict[str, str]
    outcome: str
    commit: str | None = None  # of the git checkout that was deployed


class DeployLog:
    def __init__(self, name: str) -> None:
        self.name = name
        self.table = quote(name)

    def create(self) -> str:
        return create_table("lk_log", self.name)

    def begin(
        self, action: str, revision: str, objects: Sequence[str], operator: str | None = None
    ) -> str:
        texts = (action, revision, json.dumps(list(objects)), "{}")
        return (
            f"INSERT INTO {self.table} "
            "(started_at, account, operator, action, revision, objects, overwritten)\n"
            f"VALUES (UTC_TIMESTAMP(3), USER(), {literal(operator) if operator else 'NULL'}, "
            f"{', '.join(map(literal, texts))})"
        )

    def amend(
        self, objects: Sequence[str], overwritten: Mapping[str, str], entry: int | None = None
    ) -> str:
        listed, texts = (literal(json.dumps(each)) for each in (list(objects), dict(overwritten)))
        return f"UPDATE {self.table} SET objects = {listed}, overwritten = {texts} {_which(entry)}"

    def add_overwritten(self, json_object: str) -> str:
        merged = f"JSON_MERGE_PATCH(overwritten, {json_object})"
        return f"UPDATE {self.table} SET overwritten = {merged} {_which(None)}"

    def end(self, outcome: str, entry: int | None = None) -> str:
        return (
            f"UPDATE {self.table} SET ended_at = UTC_TIMESTAMP(3), "
            f"outcome = {literal(outcome[:2000])} {_which(entry)}"
        )

    def last_deployed(self, subject: str) -> str:
        """An expression for the time, in UTC, when the last run that handled an object ended."""
        entry = literal(json.dumps(f" {subject}")[1:])
        return f"(SELECT MAX(ended_at) FROM {self.table} WHERE LOCATE({entry}, objects))"

    def read(self, catalog: Catalog, limit: int) -> list[Entry]:
        """The last entries, newest first."""
        columns = ", ".join(column.name for column in fields(Entry)[:-1])
        rows = catalog.rows_if_any(
            f"SELECT {columns} FROM {self.table} ORDER BY id DESC LIMIT %s", limit
        )
        is_busy = catalog.session.value(f"SELECT IS_USED_LOCK({DEPLOY_LOCK}) <> CONNECTION_ID()")
        entries: list[Entry] = []
        for *start, objects, overwritten, outcome in rows:
            outcome = outcome or (RUNNING if is_busy and not entries else CUT_OFF)
            values: list[Any] = [*start, json.loads(objects), json.loads(overwritten), outcome]
            who, _, commit = ((entry := Entry(*values)).operator or "").partition(_COMMIT)
            entries.append(replace(entry, operator=who or None, commit=commit or None))
        return entries

    def open_canary(self, catalog: Catalog) -> int | None:
        """The id of the entry for a target that went first and has not passed its check since."""
        rows = catalog.rows_if_any(
            f"SELECT id, outcome FROM {self.table} WHERE action = '{CANARY}' "
            "ORDER BY id DESC LIMIT 1"
        )
        return rows[0][0] if rows and rows[0][1] != DONE else None

    def unfinished(self, catalog: Catalog) -> tuple[str, str] | None:
        """The action and revision of the last migration, if it did not reach its end."""
        rows = catalog.rows_if_any(
            f"SELECT action, revision, outcome FROM {self.table} "
            f"WHERE action NOT IN ('repair', '{CANARY}') ORDER BY id DESC LIMIT 1"
        )
        return (rows[0][0], rows[0][1]) if rows and rows[0][2] != DONE else None


def _which(entry: int | None) -> str:
    """The clause that picks an entry. A script holds the deploy lock, so its own is the last."""
    return f"WHERE id = {entry:d}" if entry else "ORDER BY id DESC LIMIT 1"


def operator(migrations: Path) -> str:
    """The operating system's user and host, since a team often shares one MySQL account.

    The git commit of the migrations follows in the same column, so that older tables serve.
    """
    user = "?"
    with suppress(OSError, KeyError):  # a container's user may have no name
        user = getpass.getuser()
    commit = _commit_of(migrations)
    return f"{user}@{socket.gethostname()}" + (f"{_COMMIT}{commit}" if commit else "")


def _commit_of(folder: Path) -> str | None:
    """The checkout's commit, with "-dirty" if the folder differs from it. None outside git."""
    # An ignored folder, such as an installed package's, is no part of the checkout round it.
    if _git(folder, "check-ignore", "."):
        return None
    status = _git(
        folder, "status", "--porcelain=v2", "--branch", "-unormal", ".", ":!*__pycache__*"
    )
    if commit := re.search(r"(?m)^# branch.oid ([0-9a-f]+)$", status):
        return commit[1] + ("-dirty" if re.search(r"(?m)^[^#]", status) else "")
    return None


def _git(folder: Path, *arguments: str) -> str:
    """What a git command prints in the folder. Empty if it fails, or if there is no git."""
    command = ["git", "--no-optional-locks", *arguments]
    with suppress(OSError, subprocess.SubprocessError):
        answer = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=5)
        return answer.stdout.decode(errors="replace").strip()
    return ""
