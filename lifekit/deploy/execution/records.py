"""What the ledger is told before a revision's operations, after them, and if they go back."""

import logging
from collections.abc import Iterator, Sequence

from lifekit.deploy.database.ledger import Ledger
from lifekit.deploy.planning.plan import Operation, Verb
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.history import RevisionHistory
from lifekit.deploy.revisions.route import UP, Move
from lifekit.sql.definition import Kind
from lifekit.text import some

log = logging.getLogger("lifekit.deploy")


def by_ledger(
    operations: Sequence[Operation], project: Project
) -> Iterator[tuple[list[Operation], Ledger]]:
    """Grants have one of their own."""
    grants = [each for each in operations if each.key[0] is Kind.GRANT]
    yield [each for each in operations if each.key[0] is not Kind.GRANT], project.ledger
    if grants:
        yield grants, project.grant_ledger


def claims(operations: Sequence[Operation], move: Move, ledger: Ledger) -> Iterator[str]:
    afresh = move.action == UP
    if operations and operations[0].key[0] is Kind.GRANT:
        yield ledger.create()
    files = [(each, (each.source, each.change.after or "")) for each in operations]
    yield from ledger.adopt([file for each, file in files if each.is_foreign and afresh])
    # The definer and mode of what is overwritten outlive a crash.
    yield from ledger.record([o.source for o in operations if o.is_foreign and o.removes])
    yield from ledger.claim([file for o, file in files if o.verb is Verb.CREATE], afresh=afresh)


def results(operations: Sequence[Operation], ledger: Ledger) -> Iterator[str]:
    kept = [each for each in operations if each.verb is not Verb.MEND]
    yield from ledger.record([each.source for each in kept if each.change.after])
    yield from ledger.forget([each.source for each in kept if not each.change.after])


def returns(
    begun: Sequence[Operation],
    returned: Sequence[tuple[Operation, Operation]],
    recorded: Sequence[Operation],
    history: RevisionHistory,
    ledger: Ledger,
) -> Iterator[str]:
    """`returned` pairs each operation that was taken back with its inverse."""
    yield from ledger.release([each.source for each in begun if each.verb is Verb.CREATE])
    rewritten = {each.key for each in recorded}
    yield from ledger.record(
        [
            history[each.change.before]
            for each, back in returned
            if each.live and each.change.before and not each.overwrites
            if each.key in rewritten or back.wanted != each.live.definition
        ]
    )


def report(operations: Sequence[Operation]) -> None:
    if adopted := [str(o.source) for o in operations if o.is_foreign and o.verb is Verb.ADOPT]:
        log.info("Adopted, unchanged: %s", some(adopted))
    if left := [str(each.source) for each in operations if each.verb is Verb.RELEASE]:
        log.warning(
            "Left in place, as lifekit did not create them: %s. --drop-adopted drops such "
            "objects (alembic: -x drop_adopted=true).",
            some(left),
        )
