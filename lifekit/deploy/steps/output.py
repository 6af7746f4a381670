"""Show a step's warnings and the rows that it selects."""

import logging

from lifekit.deploy.database.client import Client, Reply
from lifekit.sql.statement import Statement

log = logging.getLogger("lifekit.deploy")

_MOST_LINES, _MOST_WARNINGS, _WIDTH = 200, 10, 200


class StepOutput:
    """Prints what one file's statements return, up to a limit on lines."""

    def __init__(self, client: Client) -> None:
        self._client, self._lines = client, 0

    def show(self, label: str, statement: Statement, reply: Reply, *, may_ask: bool) -> None:
        """Print a reply. Asking for warnings resets ROW_COUNT(), so that needs `may_ask`."""
        for result in (each for each in reply.results if each.row_count):
            if statement.has_secrets:
                self._say(f"{label}: its rows are not shown, as the file handles a password or key")
                continue
            self._say(f"{label}: {' | '.join(result.columns)}")
            for row in result.rows:
                values = ("NULL" if v is None else v.decode(errors="replace") for v in row)
                self._say(f"    {' | '.join(values)}")
            if more := result.row_count - len(result.rows):
                self._say(f"    and {more:,} more rows")
        listed = []
        if reply.warnings and may_ask and self._lines <= _MOST_LINES:
            listed = self._client.rows(f"SHOW WARNINGS LIMIT {_MOST_WARNINGS}")
        for level, number, message in listed:
            self._say(f"{label}: {level} {number}: {statement.without_secrets(message)}")
        if (more := reply.warnings - len(listed)) > 0:
            self._say(f"{label}: {more:,} {'more ' * bool(listed)}warning{'s' * (more > 1)}")

    def _say(self, line: str) -> None:
        self._lines += 1
        if self._lines <= _MOST_LINES:
            log.info("%s", line.replace("\n", " ")[:_WIDTH])
        elif self._lines == _MOST_LINES + 1:
            log.info("The rest of this file's rows and warnings are not shown.")
