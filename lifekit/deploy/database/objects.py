"""An object as the server holds it, and as it was when lifekit last deployed it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from lifekit.sql.definition import Definition, Key, Kind, SessionSettings


@dataclass(frozen=True)
class LiveObject:
    kind: Kind
    name: str
    definer: str | None = None
    context: SessionSettings = field(default_factory=SessionSettings)
    database_collation: str | None = None
    rendering: str | None = None  # the part that the server rewrites, in the server's words
    security: str = "DEFINER"
    extra: str | None = None  # what only this kind has; see its class
    read: Callable[["LiveObject"], Definition | None] = field(default=lambda _: None, repr=False)
    is_observed: bool = True

    @classmethod
    def made_from(cls, definition: Definition) -> "LiveObject":
        """The object that a definition would create, with no look at a server."""
        return cls(definition.kind, definition.name, read=lambda _: definition, is_observed=False)

    def __str__(self) -> str:
        return f"{self.kind.lower()} {self.name}"

    @property
    def key(self) -> Key:
        return self.kind, self.name.lower()

    @property
    def sql_mode(self) -> str | None:
        return self.context.sql_mode

    @cached_property
    def definition(self) -> Definition | None:
        """The object's text, or None if this account may not read it."""
        return self.read(self)


class LedgerState(StrEnum):
    CLAIMED = "claimed"  # about to be created
    DEPLOYED = "deployed"
    GONE = "gone"  # dropped, or handed back to whoever made it


@dataclass(frozen=True)
class LedgerRow:
    source_sha256: str | None
    definer: str | None = None
    rendering: str | None = None  # as in LiveObject
    rendered_in: str | None = None  # the database's name at that time
    state: LedgerState = LedgerState.DEPLOYED
    adopted_as: str | None = None  # the frozen file, if the object was there before it
    context: SessionSettings = field(default_factory=SessionSettings)
    collations: tuple[str | None, str | None] = (None, None)  # the object's and its database's
    first_definer: str | None = None
    first_context: SessionSettings = field(default_factory=SessionSettings)

    def rendering_of(self, definition: Definition) -> str | None:
        return self.rendering if self.source_sha256 == definition.sha256 else None
