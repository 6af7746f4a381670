"""Carry out changes, on a server or into a script."""

import logging
from collections.abc import Callable, Iterable, Sequence

from alembic import op

from lifekit.deploy import preflight, statements, tables
from lifekit.deploy.catalog import Catalog
from lifekit.deploy.changes import Change, Frozen, reverse
from lifekit.deploy.definition import Definition, Kind
from lifekit.deploy.grant_safety import grants_at_risk
from lifekit.deploy.settings import Settings
from lifekit.errors import DatabaseError, DeployError

log = logging.getLogger("lifekit.deploy")


def apply(changes: Sequence[Change]) -> None:
    """The body of a revision's upgrade()."""
    op.get_context().opts["deployer"].apply(changes)


def undo(changes: Sequence[Change]) -> None:
    """The body of a revision's downgrade()."""
    apply(reverse(changes))


class Deployer:
    """With a catalog it adapts to what is there. Without one it writes for a clean database."""

    def __init__(
        self,
        execute: Callable[[str], None],
        frozen: Frozen,
        settings: Settings,
        catalog: Catalog | None = None,
    ) -> None:
        self._execute = execute
        self._frozen = frozen
        self._settings = settings
        self._catalog = catalog

    def apply(self, changes: Sequence[Change]) -> None:
        # Every new body compiles before any old one goes.
        for change in changes:
            if change.before and change.after:
                self._compile(self._frozen[change.after])
        for change in changes:
            subject = self._frozen.subject(change)
            if not change.after:
                self._drop(subject)
            elif not change.before:
                self.create(subject)
            elif subject != self._frozen[change.before]:
                self._replace(subject)

    def create(self, definition: Definition) -> None:
        """Create an object, or take over the one that an earlier run or a person left."""
        catalog = self._catalog
        if definition.kind is Kind.TABLE:
            self._create_table(definition)
        elif catalog and catalog.procedure_for(definition):
            if catalog.has_deployed(definition):
                return
            if preflight.stays_in_place(catalog, definition):
                self._run(definition, [statements.record(definition)])
            else:
                self.redeploy(definition)
        else:
            self._run(definition, [statements.claim(definition)])
            if catalog and catalog.has_parked_grants(definition):
                self._replace(definition)
            else:
                self._run(definition, [definition.statement(), statements.record(definition)])

    def redeploy(self, definition: Definition) -> None:
        """Put a view or procedure in place of whatever has its name."""
        self._compile(definition)
        self._replace(definition)

    def _create_table(self, table: Definition) -> None:
        if not (self._catalog and self._catalog.relation_kind(table.name)):
            self._run(table, [table.statement()])
        elif alteration := tables.adoption(self._catalog, table.name):
            log.info("Adopting the existing %s", table)
            self._run(table, [alteration])
        self._run(table, table.fills)

    def _compile(self, definition: Definition) -> None:
        if definition.kind is Kind.PROCEDURE:
            self._run(definition, statements.compile_trial(definition))

    def _replace(self, definition: Definition) -> None:
        if definition.kind is Kind.TABLE:
            raise DeployError(f"The {definition} cannot be replaced. Alter it with Alembic's op.")
        if definition.kind is Kind.VIEW:
            swap = [definition.statement()]
        else:
            swap = statements.replace_procedure(
                definition, keep_grants=self._keeps_grants(definition)
            )
        self._run(definition, [*swap, statements.record(definition)])

    def _keeps_grants(self, procedure: Definition) -> bool:
        catalog = self._catalog
        if catalog is None:
            return not self._settings.lose_grants
        if grants_at_risk(catalog, procedure):
            return False  # preflight let this through: it was waived, or there is no old procedure
        has_grants = bool(catalog.routine_grants(procedure.name))
        return has_grants or catalog.has_parked_grants(procedure)

    def _drop(self, definition: Definition) -> None:
        steps = [statements.drop(definition.kind, definition.name)]
        if definition.kind is Kind.TABLE:
            preflight.check_drop(self._catalog, definition, self._settings)
        # A rerun of the last downgrade finds lk_deployed already gone.
        elif not self._catalog or self._catalog.record(definition):
            steps.append(statements.forget(definition))
        self._run(definition, steps)

    def _run(self, subject: Definition, steps: Iterable[str]) -> None:
        try:
            for statement in steps:
                self._execute(statement)
        except DatabaseError as error:
            raise DeployError(
                f"The server refused the {subject}. {error} Mend the cause (in the frozen copy "
                "too, if the SQL is at fault) and run this again: it resumes."
            ) from error
