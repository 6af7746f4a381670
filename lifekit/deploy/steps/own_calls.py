"""Follow the statements that a revision sends through Alembic's op."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from lifekit.db.diagnosis import REFUSALS, error_number
from lifekit.deploy.revisions import own_code
from lifekit.deploy.settings import AFTER, AGAIN
from lifekit.errors import BusyError, DeployError
from lifekit.sql.statement import Effect, Statement

_SYNTAX_ERROR = 1064
_USES_THE_SESSION = re.compile(r"@|\b(temporary|last_insert_id|row_count|prepare|call)\b")


@dataclass
class OwnCalls:
    """The statements that a revision's code has sent, and how many of them are committed.

    Plain code sends the same each time, so a rerun can pass over the committed ones.
    """

    code: Callable[..., None]
    autocommits: bool
    earlier: tuple[int, str | None] = (0, None)  # how many an earlier run committed, and their hash
    sent: list[Statement] = field(default_factory=list)  # those that write
    hashes: list[str] = field(default_factory=lambda: [""])  # of the first so many
    committed: int = 0
    is_last_noted: bool = False  # the latest statement is the last of `sent`
    uses_the_session: bool = False
    failed: list[Statement] = field(default_factory=list)
    is_in_doubt: bool = False  # the one that failed may have taken effect in part

    def note(self, statement: Statement, values: object) -> None:
        """Add a statement that is about to be sent, so the one before it has succeeded."""
        self.confirm()
        self.uses_the_session |= statement.effect is Effect.TRANSACTION or bool(
            _USES_THE_SESSION.search(statement.code)
        )
        is_call = statement.verb in ("CALL", "EXECUTE", "DO")
        self.is_last_noted = is_call or statement.effect in (Effect.ROWS, Effect.COMMITS)
        if not self.is_last_noted:
            return
        self.sent.append(statement)
        text = f"{self.hashes[-1]}{statement.text}{values!r}"
        self.hashes.append(hashlib.sha256(text.encode(errors="replace")).hexdigest())
        count, digest = self.earlier
        if len(self.sent) == count and self.hashes[-1] != digest:
            self.refuse_edit()

    def confirm(self, *, is_committed: bool = False) -> None:
        """Note that the last statement has succeeded."""
        commits = self.sent and self.sent[-1].effect is Effect.COMMITS
        if is_committed or self.autocommits or commits:
            self.committed = len(self.sent)

    def withdraw(self) -> Statement:
        """Remove and return the last statement, which was not sent after all."""
        self.is_last_noted = False
        self.hashes.pop()
        return self.sent.pop()

    def fail(self, error: BaseException) -> Statement:
        """Note that the last statement has failed, and return it."""
        self.failed = [failed := self.withdraw()]
        has_begun = error_number(error) != _SYNTAX_ERROR
        is_atomic = failed.effect is not Effect.READS and isinstance(error, (*REFUSALS, BusyError))
        self.is_in_doubt = has_begun and not is_atomic
        self.confirm(is_committed=has_begun and failed.effect is Effect.COMMITS)
        return failed

    def refuse_edit(self) -> None:
        self.is_last_noted = False
        raise DeployError(
            f"{own_code.file_of(self.code)} no longer begins with the {self.earlier[0]} statements "
            "that this database has run. Restore those, and correct only the rest. Or undo them by "
            f"hand and add --resume {AGAIN}, or finish by hand and add --resume {AFTER}."
        )

    @property
    def can_be_resumed(self) -> bool:
        reads_an_id = b"last_insert_id" in own_code.file_of(self.code).read_bytes().lower()
        return own_code.is_plain(self.code) and not (self.uses_the_session or reads_an_id)
