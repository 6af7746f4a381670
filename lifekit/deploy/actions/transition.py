"""What a revision's declared change comes to for one object, given what is live."""

from dataclasses import dataclass
from enum import StrEnum

from lifekit.deploy.database.kinds import Difference
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.revisions.changes import Change
from lifekit.sql.definition import Definition, Key, Kind


class Verb(StrEnum):
    CREATE = "create"
    REPLACE = "replace"
    DROP = "drop"
    ADOPT = "adopt"  # the object is there already, and stays untouched
    RELEASE = "release"  # the object was there before lifekit, and stays after it
    MEND = "mend"  # a table, by its project's own statements
    RECREATE = "recreate"  # a trigger keeps its text, and moves in the order of firing


@dataclass(frozen=True, eq=False)
class Transition:
    verb: Verb
    change: Change
    source: Definition  # as it is frozen
    wanted: Definition  # with its definer and session settings filled in
    live: LiveObject | None = None
    is_foreign: bool = False  # someone other than lifekit made the live object
    overwrites: tuple[Difference, ...] = ()  # how the live object differs from every revision
    is_settled: bool = False  # overwriting is meant: the hotfix was pulled, or this is a repair
    is_late: bool = False  # it waits for the revision's last steps, which make its table

    @property
    def key(self) -> Key:
        return self.source.key

    @property
    def kind(self) -> Kind:
        return self.source.kind

    @property
    def is_routine(self) -> bool:
        return self.kind in (Kind.PROCEDURE, Kind.FUNCTION)

    @property
    def creates(self) -> bool:
        """Whether the server gets a new text."""
        return self.verb in (Verb.CREATE, Verb.REPLACE, Verb.RECREATE)

    @property
    def removes(self) -> bool:
        """Whether a live object is dropped or replaced."""
        return bool(self.live) and self.verb in (Verb.REPLACE, Verb.RECREATE, Verb.DROP)

    @property
    def result(self) -> LiveObject | None:
        """The object as it will be afterwards."""
        if self.creates:
            return LiveObject.made_from(self.wanted)
        return None if self.verb is Verb.DROP else self.live

    def inverse(self, old: Definition | None, now: LiveObject | None) -> "Transition | None":
        """What takes this back, given the text that it removed and the object that it left.

        None if there is nothing to take back. A table stays, since it may hold rows by now.
        """
        change, now = Change(self.change.after, self.change.before), now or self.result
        if self.kind is Kind.TABLE or self.verb is Verb.RECREATE:
            return None
        if self.verb is Verb.CREATE:
            return Transition(Verb.DROP, change, self.source, self.wanted, now)
        if not (self.removes and old):
            return None
        if self.verb is Verb.REPLACE:
            return Transition(Verb.REPLACE, change, old, old, now)
        return Transition(Verb.CREATE, change, self.source if self.kind is Kind.GRANT else old, old)
