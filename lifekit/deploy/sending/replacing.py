"""Replace a routine on MySQL while it is in use, and carry its grants over."""

from collections.abc import Callable
from functools import partial

from lifekit import signals
from lifekit.db.connection import Row
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.sending.connections import Connections
from lifekit.deploy.sending.parking import Parking
from lifekit.deploy.sending.swap import QueuedSwap
from lifekit.errors import BusyError, DeployError, LifekitError
from lifekit.sql.definition import Definition


def replace_routine(
    connections: Connections,
    old: LiveObject,
    wanted: Definition,
    *,
    keeps_grants: bool,
    has_grants: bool,
) -> None:
    """Try the swap until callers let it through, or the lock timeout is reached."""
    if len(helpers := connections.helpers(2)) < 2:
        raise DeployError(
            f"Replacing the {old} takes three connections at once, and the server now says: "
            f"{connections.limit}. Close other connections of the account, and run this again."
        )
    connections.sender.enter()
    parking = Parking(connections.catalog, wanted)
    swap = QueuedSwap(
        connections.catalog.session,
        *helpers,
        contested=connections.contested,
        sees_locks=connections.locks.are_seen,
        timeout=connections.settings.lock_timeout,
    )
    grants = parking.held() if has_grants else []

    def are_all_parked(is_drop_waiting: Callable[[], bool]) -> bool:
        """Asked while the DROP waits, so that it erases no grant that was given meanwhile."""
        nonlocal grants
        if keeps_grants and (held := parking.held()) != grants and is_drop_waiting():
            grants = held
        return grants == parking.parked

    def verify(shown: Row) -> None:
        connections.verify(old, shown)
        connections.hold.hand_over(old.key)

    def attempt(patience: float) -> bool:
        while True:
            parking.park(old, grants)
            with signals.deferred():
                try:
                    is_swapped = swap.attempt(wanted, patience, verify, are_all_parked)
                except LifekitError:
                    connections.after_failure(partial(_rescue, old.definition or wanted, parking))
                    raise
                if is_swapped:
                    parking.give_back(grants)
                if is_swapped or grants == parking.parked:
                    return is_swapped

    try:
        connections.locks.persist(attempt, str(old), old.name)
    except (DeployError, BusyError):
        parking.discard()
        raise


def _rescue(routine: Definition, parking: Parking, catalog: Catalog) -> None:
    """After a failed swap, see to it that there is a routine, and that it has its grants."""
    if not catalog.find(routine.kind, routine.name):
        catalog.sender.run(routine.statement(), routine.context)
        Parking(catalog, routine).give_back(parking.parked)
    if parking.parked:
        catalog.sender.enter()
        Parking(catalog, routine).settle(may_grant=True)
