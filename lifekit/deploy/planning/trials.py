"""Questions that only trying can answer. Each leaves nothing behind."""

from contextlib import suppress

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import DEPLOY_LOCK, TRIAL, drop
from lifekit.deploy.sql.definition import Definition, Kind, quote_account
from lifekit.diagnosis import REFUSALS
from lifekit.errors import AccessDeniedError


def rendering(catalog: Catalog, definition: Definition, live: LiveObject) -> str | None:
    """What the server would make of a definition, learnt under a scratch name."""
    kind, sender = KINDS[definition.kind], catalog.sender
    trial = kind.trial(definition, TRIAL)
    # The scratch name is for whoever holds the deploy lock, which a deployer can take twice.
    if (
        not trial
        or catalog.read_only
        or not catalog.session.value(f"SELECT GET_LOCK({DEPLOY_LOCK}, 0)")
    ):
        return None
    made = None
    with suppress(*REFUSALS):
        sender.run(kind.drop(TRIAL))
        sender.run(trial, definition.context.or_else(live.context))
        sender.enter()
        made = catalog.find(definition.kind, TRIAL)
        sender.run(kind.drop(TRIAL))
    sender.run(f"DO RELEASE_LOCK({DEPLOY_LOCK})")
    if not (made and made.rendering):
        return None
    return kind.rendering_from_trial(definition, made.rendering, live.rendering or "")


def definer_refusal(catalog: Catalog, definition: Definition) -> Exception | None:
    """Why this account may not give the definition its definer."""
    account = quote_account(definition.header.definer or catalog.account)
    head = f"CREATE DEFINER={account} PROCEDURE {TRIAL}()"
    return refusal(catalog, Kind.PROCEDURE, f"{head} SQL SECURITY INVOKER DO 0")


def refusal(catalog: Catalog, kind: Kind, trial: str) -> Exception | None:
    with suppress(AccessDeniedError):
        catalog.sender.run(drop(kind, TRIAL))
    try:
        catalog.sender.run(trial)
        catalog.sender.run(drop(kind, TRIAL))
    except REFUSALS as error:
        return error
    return None
