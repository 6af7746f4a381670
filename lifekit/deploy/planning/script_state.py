"""The hazards of a script, which cannot look ahead, and so probes for each as it runs."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from lifekit.db.connection import SQL_MODE
from lifekit.deploy.actions.base import Action, ObjectAction, transitions_of
from lifekit.deploy.actions.objects import Revoke
from lifekit.deploy.actions.rows import RowsTransition
from lifekit.deploy.actions.steps import OpCalls, RunStep
from lifekit.deploy.actions.transition import Transition, Verb
from lifekit.deploy.database.granting import IS_ONLY_THIS_DATABASE, held_on_the_database, is_account
from lifekit.deploy.database.kinds import KINDS
from lifekit.deploy.database.ledger import keys_of
from lifekit.deploy.database.row_edits import RowEdits
from lifekit.deploy.database.statements import create_version_table
from lifekit.deploy.database.visibility import SEE_EVERY_TABLE, SEES_EVERY_TABLE
from lifekit.deploy.hazards import Hazard, Probe, Risk
from lifekit.deploy.planning import script_hotfixes
from lifekit.deploy.planning.state import State
from lifekit.deploy.revisions.route import Route
from lifekit.deploy.settings import Settings
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.grants import Grant, On
from lifekit.sql.lexer import literal, unquote


class ScriptState(State):
    def __init__(self, route: Route, settings: Settings, version_table: str) -> None:
        """`version_table` is quoted."""
        super().__init__(route, settings)
        self._version_table = version_table

    def again(self, route: Route) -> State:
        return ScriptState(route, self.settings, self._version_table)

    def examine(self, actions: Sequence[Action], hazards: list[Hazard]) -> None:
        super().examine(actions, hazards)
        if self.route.is_whole:
            hazards += self._of_the_start(actions)
        for action in (each for each in actions if isinstance(each, ObjectAction)):
            source = action.transition.source
            if not (self.project.owns(source) or source.kind is Kind.ROWS):
                action.hazards += self._of_an_object(action.transition)
                action.hazards += self._of_neighbours(action.transition)
            if isinstance(action, Revoke):
                action.hazards += _of_column_grants(action)
            if self.has_callers:
                action.hazards += self._of_other_databases(action)

    def _of_other_databases(self, action: ObjectAction) -> Iterator[Hazard]:
        """A script can spare another database's rows and roles only if its account sees them."""
        transition, is_blind = action.transition, f"NOT ({SEES_EVERY_TABLE})"
        source = transition.source
        said = (
            "this account may not see every database. Use no script. Or run "
            f"{SEE_EVERY_TABLE} for the account itself on a server without partial_revokes"
        )
        if isinstance(action, Revoke) and Grant.of(source).on is On.NOTHING:
            # This fails at once on a ledger that the account may not read.
            search = self.project.grant_ledger.finding_another_holder(transition.wanted)
            yield Hazard(Risk.UNSEEN_HOLDERS, str(source), said, probe=Probe(is_blind, search))
        if isinstance(transition, RowsTransition) and (risk := _may_orphan(transition.edits)):
            probe = Probe(f"{risk} AND {is_blind}")
            yield Hazard(Risk.UNSEEN_REFERENCES, source.name, said, probe=probe)
            yield _of_unread_children(source.name, risk)

    def _of_the_start(self, actions: Sequence[Action]) -> Iterator[Hazard]:
        """The ways in which the database may be other than the script assumes."""
        table, project = self._version_table, self.project
        for head in self.route.heads:
            is_there = f"EXISTS (SELECT 1 FROM {table} WHERE version_num = {literal(head)})"
            said = f"this script starts from revision {head} and the database is not there"
            yield Hazard(Risk.HISTORY, head, said, probe=Probe(f"NOT {is_there}"))
        if not (self.route.heads or project.alembic):  # a joined project's Alembic sees to that
            said = f"this script starts from nothing and {unquote(table)} names a revision"
            probe = Probe(
                f"EXISTS (SELECT 1 FROM {table})", (create_version_table(unquote(table)),)
            )
            yield Hazard(Risk.HISTORY, "base", said, probe=probe)
        if project.environments:
            said = "the database belongs to another environment than this script. Use --env"
            yield Hazard(
                Risk.OTHER_ENVIRONMENT, "", said, probe=project.label(self.settings).probe()
            )
        yield from script_hotfixes.hazards(transitions_of(actions), project)
        moves = {a.move.revision: a.move for a in actions if isinstance(a, RunStep | OpCalls)}
        for move in moves.values():
            said = f"revision {move.revision} is half done. Use lifekit {move.action}"
            probe = project.steps.probe(move.revision, move.action)
            yield Hazard(Risk.HALF_DONE, move.revision, said, probe=probe)

    def _of_an_object(self, transition: Transition) -> Iterator[Hazard]:
        source, place = transition.source, str(transition.source)
        if transition.verb is Verb.CREATE and source.kind in KINDS:
            said = f"the {source} that this creates exists already. Use lifekit upgrade"
            yield Hazard(Risk.NAME_TAKEN, place, said, probe=Probe(_exists(source)))
        if transition.verb is Verb.CREATE and source.kind is Kind.GRANT:
            yield from self._of_a_new_grant(transition)
        if transition.creates and transition.live and self.project.keeps_context:
            yield from _context_changes(transition)
        if transition.verb is not Verb.DROP:
            return
        if self.route.moves[-1].undoing:
            ledger = self.project.grant_ledger if source.kind is Kind.GRANT else self.project.ledger
            ours = f"SELECT 1 FROM {ledger.table} WHERE adopted_as IS NULL AND {keys_of([source])}"
            said = f"this would drop the {source} that was only adopted. Use lifekit downgrade"
            yield Hazard(Risk.ADOPTED_DROP, place, said, probe=Probe(f"NOT EXISTS ({ours})"))

    def _of_a_new_grant(self, transition: Transition) -> Iterator[Hazard]:
        """A live run adopts a grant that is held already, so that a downgrade leaves it."""
        if (grant := Grant.of(transition.wanted)).on is On.DATABASE:
            rows = f"SELECT 1 FROM mysql.db WHERE {is_account(grant.account)} AND"
            has_exact = f"EXISTS ({rows} {IS_ONLY_THIS_DATABASE})"
            hides = f"EXISTS ({rows} DATABASE() LIKE Db) AND NOT {has_exact}"
            said = f"the {transition.source} would hide a grant by pattern. Use lifekit diff"
            yield Hazard(Risk.HIDDEN_GRANTS, str(transition.source), said, probe=Probe(hides))
        made = (each for each in self._made if each[0] not in (Kind.GRANT, Kind.ROWS))
        if self.route.moves[-1].undoing or any(name == grant.name.lower() for _, name in made):
            return
        said = f"the {transition.source} is held already. Use lifekit upgrade"
        probe = _is_held(grant)
        if grant.on is On.NOTHING:  # which lifekit may have granted for another database
            ledger = self.project.grant_ledger
            search = ledger.finding_another_maker(transition.source, transition.wanted, "@lk_found")
            probe = Probe("@lk_found AND @lk_holder IS NULL", (*probe.set_up, *search))
        yield Hazard(Risk.NAME_TAKEN, str(transition.source), said, probe=probe)

    @cached_property
    def _made(self) -> set[Key]:
        """The objects that the script changes, and that are not there at its start."""
        keys = {self.route.key_of(each) for move in self.route.moves for each in move.changes}
        return {key for key in keys if not self.route.is_there_at_the_start(key)}

    def _of_neighbours(self, transition: Transition) -> Iterator[Hazard]:
        """A trigger that is created again would lose its place beside one that has no file."""
        live = transition.live and transition.live.definition
        if not (live and transition.kind is Kind.TRIGGER and transition.creates):
            return
        known = {name for kind, name in (*self.route.deployed, *self._made) if kind is Kind.TRIGGER}
        known |= {(transition.wanted.trigger.placement or ("", ""))[1].lower()}
        neighbours = (
            "SELECT 1 FROM information_schema.TRIGGERS AS ours JOIN information_schema.TRIGGERS AS "
            "theirs USING (TRIGGER_SCHEMA, EVENT_OBJECT_TABLE, ACTION_TIMING, EVENT_MANIPULATION) "
            "WHERE ours.TRIGGER_SCHEMA = DATABASE() AND theirs.TRIGGER_SCHEMA = DATABASE() "
            f"AND ours.TRIGGER_NAME = {literal(live.name)} "
            f"AND LOWER(theirs.TRIGGER_NAME) NOT IN ({', '.join(map(literal, sorted(known)))})"
        )
        said = f"a trigger with no file fires beside the {live}. Use lifekit upgrade"
        yield Hazard(Risk.CONTEXT_CHANGE, str(live), said, probe=Probe(f"EXISTS ({neighbours})"))


def _of_column_grants(action: Revoke) -> Iterator[Hazard]:
    """A REVOKE on a table takes the privilege from its columns. A script knows only the files'."""
    if (grant := Grant.of(action.transition.wanted)).covers_columns:
        kept = ", ".join(map(literal, ["", *action.kept_columns]))
        held = (
            f"Db = DATABASE() AND Table_name = {literal(grant.name)} AND "
            f"{is_account(grant.account)} AND Column_name NOT IN ({kept}) "
            f"AND FIND_IN_SET('{grant.privilege.lower()}', LOWER(Column_priv))"
        )
        said = f"this would revoke grants on columns of {grant.name}. Use no script"
        probe = Probe(f"EXISTS (SELECT 1 FROM mysql.columns_priv WHERE {held})")
        yield Hazard(Risk.COLUMN_GRANTS, str(action.transition.source), said, probe=probe)


def _may_orphan(edits: RowEdits) -> str:
    """An SQL condition for edits that take a value to which a foreign key could refer, or ""."""
    if edits.of("delete"):
        return "TRUE"
    updated = ", ".join(map(literal, sorted(edits.updated_columns())))
    return updated and (
        "EXISTS (SELECT 1 FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = DATABASE() "
        f"AND TABLE_NAME = {literal(edits.shape.name)} AND LOWER(COLUMN_NAME) IN ({updated}))"
    )


def _of_unread_children(table: str, risk: str) -> Hazard:
    """MySQL lists a foreign key of a table that the account may not read, but not its columns."""
    unread = (
        "SELECT 1 FROM information_schema.REFERENTIAL_CONSTRAINTS AS r "
        f"WHERE UNIQUE_CONSTRAINT_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME = {literal(table)} "
        "AND NOT EXISTS (SELECT 1 FROM information_schema.KEY_COLUMN_USAGE AS k "
        "WHERE k.CONSTRAINT_SCHEMA = r.CONSTRAINT_SCHEMA AND k.CONSTRAINT_NAME = r.CONSTRAINT_NAME "
        "AND k.REFERENCED_TABLE_NAME IS NOT NULL)"
    )
    said = f"this account may not read a table that refers to {table}. Use lifekit diff"
    return Hazard(Risk.PRIVILEGES, table, said, probe=Probe(f"{risk} AND EXISTS ({unread})"))


def _context_changes(transition: Transition) -> Iterator[Hazard]:
    """A live run keeps a definer or sql_mode that the file leaves open. A script can only stop."""
    wanted, place = transition.wanted, str(transition.wanted)
    if not wanted.definer:
        said = f"this would change the definer of {wanted}. Add DEFINER = ... to its file"
        probe = Probe(_exists(wanted, "HEX(live_definer) <> HEX(CURRENT_USER())"))
        yield Hazard(Risk.CONTEXT_CHANGE, place, said, probe=probe)
    if transition.source.context.sql_mode is None and wanted.kind is not Kind.VIEW:
        mode = wanted.context.sql_mode
        spelling_out = (
            f"SET SESSION sql_mode = {'DEFAULT' if mode is None else literal(mode)}",
            "SET @lk_mode = @@SESSION.sql_mode",
            f"SET SESSION sql_mode = '{SQL_MODE}'",
        )
        said = f"this would change the mode of {wanted}. Add SET sql_mode = ... to its file"
        probe = Probe(_exists(wanted, "HEX(live_sql_mode) <> HEX(@lk_mode)"), spelling_out)
        yield Hazard(Risk.CONTEXT_CHANGE, place, said, probe=probe)


def _is_held(grant: Grant) -> Probe:
    if grant.on is On.NOTHING:  # each server has a table of its own for roles
        role, account = literal(grant.privilege.rpartition("@")[0]), grant.account
        giver = is_account(grant.privilege, "FROM_USER", "FROM_HOST")
        on_mysql = f"mysql.role_edges WHERE {giver} AND {is_account(account, 'TO_USER', 'TO_HOST')}"
        on_mariadb = f"mysql.roles_mapping WHERE Role = {role} AND {is_account(account)}"
        table = f"IF(VERSION() LIKE '%MariaDB%', {literal(on_mariadb)}, {literal(on_mysql)})"
        query = f"SET @lk_grant = CONCAT('SELECT COUNT(*) INTO @lk_found FROM ', {table})"
        return Probe("@lk_found", (query, "PREPARE lk_grant FROM @lk_grant", "EXECUTE lk_grant"))
    name, privilege = literal(grant.name), grant.privilege.lower().removesuffix(" option")
    privilege = privilege.replace("delete history", "delete versioning rows")
    here = f"Db = DATABASE() AND FIND_IN_SET('{privilege}', LOWER({{}})) AND"
    if grant.on is On.DATABASE:
        return Probe(f"EXISTS (SELECT 1 {held_on_the_database(grant)})")
    if grant.column:
        column = f"Table_name = {name} AND Column_name = {literal(grant.column)}"
        rows = f"columns_priv WHERE {here.format('Column_priv')} {column}"
    elif grant.on is On.TABLE:
        rows = f"tables_priv WHERE {here.format('Table_priv')} Table_name = {name}"
    else:
        routine = f"Routine_type = '{grant.on}' AND Routine_name = {name}"
        rows = f"procs_priv WHERE {here.format('Proc_priv')} {routine}"
    return Probe(f"EXISTS (SELECT 1 FROM mysql.{rows} AND {is_account(grant.account)})")


def _exists(definition: Definition, condition: str = "TRUE") -> str:
    kind = KINDS[definition.kind]
    named = f"{kind.columns['name']} = {literal(definition.name)}"
    return f"EXISTS (SELECT 1 FROM ({kind.select()} AND {named}) AS live WHERE {condition})"
