"""Check a statement that a user wrote once more, just before it is sent."""

from functools import partial

from lifekit.deploy.database.holdings import Ask, holds_data
from lifekit.deploy.guards.losses import LossGuard
from lifekit.deploy.guards.other_databases import Bounds
from lifekit.deploy.hazards import Hazard, Risk, gate
from lifekit.deploy.settings import Settings
from lifekit.sql.expansion import Expansion
from lifekit.sql.statement import Consent, Statement


class StatementGuard:
    def __init__(self, losses: LossGuard, bounds: Bounds, settings: Settings) -> None:
        self.losses, self._bounds, self._settings = losses, bounds, settings

    def check(
        self,
        place: str,
        statement: Statement,
        expansion: Expansion,
        ask: Ask,
        *,
        has_run: bool = False,
    ) -> None:
        """Raises if it would reach another database, or destroy data that `ask` can see."""
        breaches = self._bounds.breaches(expansion.statements)
        gate((hazard_at(place, Risk.OTHER_DATABASE, x) for x in breaches), self._settings).refuse()
        if has_run or loss_at(place, "", statement).is_lifted(self._settings):
            self.losses.has_run(expansion)  # looking for the data could take long
            return
        lost = self.losses.now(expansion, partial(holds_data, ask))
        gate((loss_at(place, each, statement) for each in lost), self._settings).refuse()


def hazard_at(place: str, kind: Risk, clause: str, *, is_accepted: bool = False) -> Hazard:
    """`place` is a file and line, or empty where the caller's message gives those."""
    sentence = f"{place}: {clause}." if place else f"{clause[0].upper()}{clause[1:]}."
    return Hazard(kind, place, sentence, is_accepted=is_accepted)


def loss_at(place: str, lost: object, statement: Statement) -> Hazard:
    clause = f"this would destroy {lost}"
    return hazard_at(place, Risk.DATA_LOSS, clause, is_accepted=Consent.LOSS in statement.allows)
