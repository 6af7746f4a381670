"""Questions that only trying can answer. Each leaves nothing behind."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from lifekit.db.diagnosis import REFUSALS
from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS, TRIAL
from lifekit.deploy.database.objects import LiveObject
from lifekit.deploy.database.statements import DEPLOY_LOCK, drop
from lifekit.deploy.database.table_shapes import tried_on_a_copy
from lifekit.errors import AccessDeniedError
from lifekit.sql.definition import Definition, Kind, parse, quote_account
from lifekit.sql.lexer import literal


def rendering(catalog: Catalog, definition: Definition, live: LiveObject) -> str | None:
    """What the server would make of a definition, learnt under a scratch name."""
    kind, sender = KINDS[definition.kind], catalog.sender
    made = None
    with scratch_names(catalog) as is_free, suppress(*REFUSALS):
        if not (is_free and (trial := kind.trial(definition, TRIAL))):
            return None
        context = definition.context.or_else(live.context)
        if definition.kind is Kind.VIEW:  # creating it may run its functions
            query = literal(definition.view.query, context.sql_mode)
            sender.run(catalog.harmlessly(f"PREPARE {TRIAL} FROM {query}"), context)
        sender.run(kind.drop(TRIAL))
        sender.run(trial, context)
        sender.enter()
        made = catalog.find(definition.kind, TRIAL)
        sender.run(kind.drop(TRIAL))
    if not (made and made.rendering):
        return None
    return kind.rendering_from_trial(definition, made.rendering, live.rendering or "")


def table(catalog: Catalog, definition: Definition) -> Definition | None:
    """The table's definition as this server would show it, or None if it cannot be tried."""
    with scratch_names(catalog) as is_free:
        made = is_free and tried_on_a_copy(
            catalog, definition.name, [definition.statement(TRIAL)], is_exact=True
        )
    return KINDS[Kind.TABLE].tidy(parse(made), catalog.server) if made else None


@contextmanager
def scratch_names(catalog: Catalog) -> Iterator[bool]:
    """Yields whether scratch names may be used, which takes the deploy lock."""
    if catalog.read_only or not catalog.session.value(f"SELECT GET_LOCK({DEPLOY_LOCK}, 0)"):
        yield False
        return
    yield True
    catalog.sender.run(f"DO RELEASE_LOCK({DEPLOY_LOCK})")


def definer_refusal(catalog: Catalog, definition: Definition) -> Exception | None:
    """Why this account may not give the definition its definer."""
    account = quote_account(definition.header.definer or catalog.account)
    head = f"CREATE DEFINER={account} PROCEDURE {TRIAL}()"
    return refusal(catalog, Kind.PROCEDURE, f"{head} SQL SECURITY INVOKER DO 0")


def refusal(catalog: Catalog, kind: Kind, trial: str) -> Exception | None:
    """The server's error for a CREATE under the scratch name, or None if it accepts that."""
    with suppress(AccessDeniedError):
        catalog.sender.run(drop(kind, TRIAL))
    try:
        catalog.sender.run(trial)
        catalog.sender.run(drop(kind, TRIAL))
    except REFUSALS as error:
        return error
    return None
