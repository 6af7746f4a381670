"""Actions that tell the ledger of a revision's objects, before they change and afterwards."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lifekit.deploy.actions.base import Action
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.ledger import Ledger
from lifekit.deploy.sending.channel import Channel
from lifekit.sql.definition import Definition, Kind


@dataclass(eq=False)
class _LedgerWrite(Action):
    transitions: Sequence[Transition]

    def listed(self) -> Iterator[Action]:
        return iter(())

    def write(self, script: Channel) -> None:
        objects = [each for each in self.transitions if each.kind not in (Kind.GRANT, Kind.ROWS)]
        grants = [each for each in self.transitions if each.kind is Kind.GRANT]
        script.run(self._statements(objects, script.project.ledger))
        if grants:
            script.run(self._statements(grants, script.project.grant_ledger))

    @abstractmethod
    def _statements(self, transitions: Sequence[Transition], ledger: Ledger) -> Iterator[str]: ...


@dataclass(eq=False)
class ClaimNames(_LedgerWrite):
    """So that a rerun after a crash can tell lifekit's objects from those that it found."""

    is_upgrade: bool

    def _statements(self, transitions: Sequence[Transition], ledger: Ledger) -> Iterator[str]:
        if transitions and transitions[0].kind is Kind.GRANT:
            yield ledger.create()
        files = [(each, (each.source, each.change.after or "")) for each in transitions]
        yield from ledger.adopt([f for each, f in files if each.is_foreign and self.is_upgrade])
        # The definer and mode of an object that is overwritten have to outlive a crash.
        yield from ledger.record([t.source for t in transitions if t.is_foreign and t.removes])
        created = [file for each, file in files if each.verb is Verb.CREATE]
        yield from ledger.claim(created, afresh=self.is_upgrade)


class RecordResults(_LedgerWrite):
    """Note what the server has made of each object, for `check` and the next release."""

    def write(self, script: Channel) -> None:
        super().write(script)
        grants = (t for t in self.transitions if t.kind is Kind.GRANT and t.change.after)
        if not script.project.is_rehearsal:
            script.run(
                script.project.grant_ledger.note_grants([(t.source, t.wanted) for t in grants])
            )

    def _statements(self, transitions: Sequence[Transition], ledger: Ledger) -> Iterator[str]:
        kept = [each for each in transitions if each.verb is not Verb.MEND]
        yield from ledger.record([each.source for each in kept if each.change.after])
        yield from ledger.forget([each.source for each in kept if not each.change.after])


@dataclass(eq=False)
class RecordRollback(_LedgerWrite):
    """Give up the claims of a failed revision, and note the earlier texts that are back."""

    restored: Sequence[Definition]

    def _statements(self, transitions: Sequence[Transition], ledger: Ledger) -> Iterator[str]:
        keys = {each.key for each in transitions}
        yield from ledger.release([t.source for t in transitions if t.verb is Verb.CREATE])
        yield from ledger.record([each for each in self.restored if each.key in keys])
