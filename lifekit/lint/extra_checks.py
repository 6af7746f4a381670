"""Find the faults that PREPARE lets pass: omitted columns, and on MariaDB wrong calls."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from lifekit.deploy.database.catalog import Catalog
from lifekit.sql.blocks import Fragment
from lifekit.sql.calls import arguments_of, key_of
from lifekit.sql.definition import Definition, Key, Kind
from lifekit.sql.lexer import unquote
from lifekit.sql.lexer import words as words_of
from lifekit.sql.nesting import closing
from lifekit.sql.references import Call, calls, table_positions

_Fault = tuple[int, str]
REQUIRED_COLUMNS = """
    SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA = DATABASE() AND IS_NULLABLE = 'NO' AND COLUMN_DEFAULT IS NULL
      AND EXTRA IN ('', 'INVISIBLE') AND DATA_TYPE NOT IN ('enum', 'timestamp')
"""


class ExtraChecks:
    def __init__(self, catalog: Catalog, required: Mapping[str, list[str]] | None = None) -> None:
        """`required` has the columns that an INSERT must fill, if not those of the live tables."""
        self._catalog, self._rows = catalog, catalog.session.rows
        # Read now, while the session still has lifekit's own sql_mode.
        self._required = self._required_columns() if required is None else required
        self._parameter_counts = self._count_parameters() if catalog.is_mariadb else {}
        self.built_in: set[str] = set()  # these win over a stored function of the same name
        if catalog.is_mariadb:
            listed = self._rows("SELECT LOWER(`FUNCTION`) FROM information_schema.SQL_FUNCTIONS")
            self.built_in = {name for (name,) in listed}

    def faults(
        self, fragment: Fragment, program: Definition, is_mocked: Callable[[str], bool]
    ) -> Iterator[_Fault]:
        """The error number and message that the server would give for each fault at run time."""
        if not fragment.is_expression and "STRICT" in (program.context.sql_mode or ""):
            yield from self._omitted_columns(fragment, is_mocked)
        if not self._catalog.is_mariadb:
            return
        for call in calls(fragment.tokens):
            if call.database not in (None, self._catalog.database):  # letter case counts here
                continue
            if call.is_procedure:
                is_stored = (fragment.words[0], call.first) == ("CALL", 1)
            else:
                is_built_in = not call.database and call.name.lower() in self.built_in
                is_stored = key_of(call) in self._parameter_counts and not is_built_in
            if is_stored:
                yield from self._of_call(call, len(arguments_of(call, fragment)))

    def _of_call(self, call: Call, given: int) -> Iterator[_Fault]:
        kind, name = key_of(call)[0], call.name
        full_name = f"{kind} {self._catalog.database}.{name}"
        expected = self._parameter_counts.get(key_of(call))
        if expected is None:
            yield 1305, f"{full_name} does not exist"
        elif given > expected or (given < expected and not self._has_defaults(kind, name)):
            yield (
                1318,
                f"Incorrect number of arguments for {full_name}; expected {expected}, got {given}",
            )

    def _has_defaults(self, kind: Kind, name: str) -> bool:
        live = self._catalog.find(kind, name)
        parameters = live.definition.routine.parameters if live and live.definition else "DEFAULT"
        return not {"default", ":"}.isdisjoint(words_of(parameters))

    def _omitted_columns(
        self, fragment: Fragment, is_mocked: Callable[[str], bool]
    ) -> Iterator[_Fault]:
        """A fault for each column that has no default and that an INSERT leaves out."""
        words = [*fragment.words, "", ""]
        if words[0] not in ("INSERT", "REPLACE") or "IGNORE" in words[:4]:
            return
        at = min(table_positions(fragment.tokens), default=0)
        table = unquote(fragment.tokens[at][0])
        if words[at + 1] != "(" or words[at + 2] in ("SELECT", "WITH", ")") or is_mocked(table):
            return
        listed = {unquote(word) for word in words[at + 2 : closing(words, at + 1)]}
        for column in self._required.get(table, ()):
            if column.upper() not in listed:
                yield 1364, f"Field '{column}' doesn't have a default value"

    def _required_columns(self) -> dict[str, list[str]]:
        """Each table's columns that an INSERT must fill. A BEFORE INSERT trigger may fill any."""
        catalog = self._catalog
        if not catalog.privileges.holds("TRIGGER", catalog.database):
            return {}
        filled = {
            (live.extra or "").partition(" BEFORE INSERT ")[2]
            for live in catalog.objects(Kind.TRIGGER)
        }
        tables = {live.name for live in catalog.objects(Kind.TABLE)} - filled
        required = defaultdict(list)
        for table, column in self._rows(REQUIRED_COLUMNS):
            if table in tables:
                required[table].append(column)
        return required

    def _count_parameters(self) -> dict[Key, int]:
        kinds = (Kind.PROCEDURE, Kind.FUNCTION)
        counts = {live.key: 0 for kind in kinds for live in self._catalog.objects(kind)}
        for kind, name, count in self._rows(
            "SELECT ROUTINE_TYPE, SPECIFIC_NAME, MAX(ORDINAL_POSITION) "
            "FROM information_schema.PARAMETERS WHERE SPECIFIC_SCHEMA = DATABASE() "
            "AND ROUTINE_TYPE IN ('PROCEDURE', 'FUNCTION') GROUP BY 1, 2"
        ):
            counts[Kind(kind), name.lower()] = count
        return counts
