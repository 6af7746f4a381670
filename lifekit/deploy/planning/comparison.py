"""Whether a live object is what a definition says, and what exactly to create in its place."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from lifekit.deploy.database.catalog import Catalog
from lifekit.deploy.database.kinds import KINDS, Difference, Pair
from lifekit.deploy.database.kinds.base import attribute
from lifekit.deploy.database.objects import LedgerRow, LedgerState, LiveObject
from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings
from lifekit.sql.anatomy import CURRENT_USER
from lifekit.sql.definition import Definition, Key, Kind, SessionSettings, is_same_account


class Comparer:
    """Compares live objects with their files, and with the ledger for what a file leaves open."""

    def __init__(
        self,
        catalog: Catalog,
        project: Project,
        settings: Settings,
        records: Mapping[Key, LedgerRow] | None = None,
    ) -> None:
        self.catalog = catalog
        self.records = project.ledger.read(catalog) if records is None else records
        self._project, self._settings = project, settings

    def record(self, definition: Definition) -> LedgerRow | None:
        """The object's row in the ledger, if lifekit made or adopted it and has not let it go."""
        record = self.records.get(definition.key)
        return record if record and record.state is not LedgerState.GONE else None

    def differences(
        self, definition: Definition, live: LiveObject, rendering: str | None = None
    ) -> list[Difference]:
        """How the live object differs. If its text is unreadable, only the rest is compared."""
        pair = self.pair(definition, live, rendering)
        found = list(KINDS[live.kind].differences(pair)) if pair else []
        if not pair:
            found += attribute("SQL SECURITY", definition.security, live.security)
        return found + list(self._context_differences(definition, live))

    def pair(
        self, definition: Definition, live: LiveObject, rendering: str | None = None
    ) -> Pair | None:
        if live.definition is None:
            return None
        server, record = self.catalog.server, self.record(definition)
        rendered_in = server.database
        if record and not rendering:
            rendering, rendered_in = record.rendering_of(definition), record.rendered_in or ""
        if definition.context.sql_mode is None and re.search("ANSI|BACKSLASH", live.sql_mode or ""):
            definition = replace(definition, context=live.context)  # the mode changes quoting
        return Pair(
            server.stored(definition), live.definition, live, server, rendering, rendered_in
        )

    def has_context(self, wanted: Definition, live: LiveObject) -> bool:
        return is_same_account(wanted.definer or self.catalog.account, live.definer) and all(
            _plain(ours) == _plain(theirs)
            for ours, theirs in zip(wanted.context, live.context, strict=True)
        )

    def completed(
        self, definition: Definition, definer: str | None, kept: SessionSettings
    ) -> Definition:
        """The definition with a definer and all session settings: stated, kept or default."""
        catalog, stated = self.catalog, definition.context
        wanted = stated_definer(definition, self._project, self._settings) or definer
        # Another character set would garble whatever is not ASCII.
        charset = stated.charset or (kept.charset if definition.rest.isascii() else None)
        charset = _plain(charset) or "utf8mb4"
        collation = stated.collation or (
            kept.collation if _plain(kept.charset) == charset else None
        )
        modes = (stated.sql_mode, kept.sql_mode, self._project.sql_mode, catalog.default_mode)
        context = SessionSettings(
            catalog.spelled_out(next(mode for mode in modes if mode is not None)),
            charset,
            collation or catalog.default_collations.get(charset),
        )
        if definition.kind is Kind.EVENT:
            zone = stated.time_zone or kept.time_zone or catalog.variable("time_zone")
            context = context._replace(time_zone=zone)
        is_deployer = wanted in (CURRENT_USER, catalog.account)
        return replace(definition, context=context).with_definer(None if is_deployer else wanted)

    def _context_differences(
        self, definition: Definition, live: LiveObject
    ) -> Iterator[Difference]:
        record, stated = self.record(definition), definition.context
        is_recorded = record is not None and record.source_sha256 == definition.sha256
        recorded = record.context if record and is_recorded else SessionSettings()
        definer = stated_definer(definition, self._project, self._settings)
        if definer in (None, CURRENT_USER):
            definer = record.definer if record and is_recorded else None
        if definer and not is_same_account(definer, live.definer):
            yield from attribute("definer", definer, live.definer)
        mode = recorded.sql_mode
        if stated.sql_mode is not None and live.sql_mode is not None:
            mode = self.catalog.spelled_out(stated.sql_mode)
        if mode is not None and live.sql_mode is not None:
            yield from attribute("sql_mode", f"'{mode}'", f"'{live.sql_mode}'")
        as_sent = live.definition.context.charset if live.definition else None
        if (charset := _plain(stated.charset or recorded.charset)) not in (None, _plain(as_sent)):
            yield from attribute("character set", charset, _plain(live.context.charset))
        if collation := _plain(stated.collation or recorded.collation):
            yield from attribute("connection collation", collation, _plain(live.context.collation))
        if zone := stated.time_zone or recorded.time_zone:
            yield from attribute("time zone", zone.upper(), (live.context.time_zone or "").upper())

    def collation_difference(self, definition: Definition, live: LiveObject) -> Difference | None:
        """A difference if the object was created under another database collation.

        Text parameters and variables take the collation that the database had at creation.
        """
        record, now = self.record(definition), self.catalog.collation
        created_under = expected = live.database_collation
        if record and record.rendered_in == self.catalog.database and record.collations[1] == now:
            expected = record.collations[0]
        elif not (record and record.collations == (created_under, now)):
            expected = now
        if created_under is None or expected is None or _plain(expected) == _plain(created_under):
            return None
        return Difference(
            f"it was created under the database collation {created_under}, not {expected}"
        )


def stated_definer(definition: Definition, project: Project, settings: Settings) -> str | None:
    if not definition.kind.has_code:
        return None
    return project.definer_for(definition.definer, settings) or definition.definer


def _plain(name: str | None) -> str | None:
    """The name of a character set or collation, with utf8 spelled as utf8mb3."""
    return name and re.sub(r"^utf8(?=_|$)", "utf8mb3", name)
