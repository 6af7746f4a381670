"""Run the DDL that a throwaway account cannot, because lifekit never gives that account SUPER.

SUPER is needed to name another DEFINER and, with the binary log on, to create a trigger or
function. It would also let the account change the whole server.
"""

import re

from sqlalchemy import URL

from lifekit.db import target
from lifekit.deploy.database.client import client_for
from lifekit.deploy.database.holdings import Ask
from lifekit.deploy.database.statements import enter
from lifekit.sql.definition import Kind, SessionSettings, parse_qualified
from lifekit.sql.lexer import quote
from lifekit.sql.statement import Statement

_NAME = r"""(?:`[^`]*+`|'[^']*+'|"[^"]*+"|[\w$.%-]++)"""
_OPTION = r"\s|OR\s++REPLACE|ALGORITHM\s*+=\s*+\w++|\*/|/\*!\d*+"
_DEFINER = re.compile(
    rf"(?i)((?:/\*!\d++\s*+)?(?:CREATE|ALTER)(?:{_OPTION})++)"
    rf"DEFINER\s*+=\s*+(?!CURRENT_USER){_NAME}(?:@{_NAME})?"
)
_SESSION = (
    "SELECT DATABASE(), CURRENT_USER(), @@sql_mode, @@character_set_client, "
    "@@collation_connection LIMIT 1"
)


class Deputy:
    """Creates triggers and functions as the owner, and makes the account every DEFINER."""

    def __init__(self, owner: URL, databases: list[str]) -> None:
        self._owner, self._databases = owner, databases
        self.use_owner = self.is_confined = False

    def __call__(self, ask: Ask, text: str) -> bool:
        """Run the statement if it needs SUPER, and return True. Otherwise the caller runs it.

        `ask` sends SQL on the throwaway account's own connection.
        """
        if self._run_as_owner(ask, text):
            return True
        if definer := _DEFINER.match(text) if self.is_confined else None:
            ask(f"{definer[1]}DEFINER=CURRENT_USER {text[definer.end() :]}")
        return bool(definer)

    def _run_as_owner(self, ask: Ask, text: str) -> bool:
        """Run trigger or function DDL on the owner's connection. Return False for other SQL."""
        if not (self.use_owner and re.search(r"(?i)\b(trigger|function)\b", text[:2000])):
            return False
        statement = Statement(text.encode())
        kind, named, _ = next(iter(statement.objects), (None, None, None))
        is_forbidden = kind is Kind.TRIGGER or (kind, statement.verb) == (Kind.FUNCTION, "CREATE")
        if not is_forbidden or named not in (None, *self._databases):
            return False
        ((database, account, *settings),) = ask(_SESSION)
        if database not in self._databases:
            return False
        context = SessionSettings(*settings)
        if statement.verb == "CREATE":
            try:
                home, parsed = parse_qualified(
                    text if text[0].isalpha() else statement.text, context
                )
            except ValueError:
                return False
            head = statement.code.partition("(")[0]
            database, text = (
                home or database,
                parsed.with_definer(account).statement(
                    or_replace=bool(re.match(r"create\s++or\b", head)),
                    if_missing=bool(
                        re.search(r"\bif\s++not\s++exists\s++\S++\s*+($|before|after)", head)
                    ),
                ),
            )
        ask("COMMIT")  # DDL on this connection would have committed implicitly
        with client_for(target.connect_arguments(self._owner)) as client:
            for each in (
                f"USE {quote(database)}",
                "SET lock_wait_timeout = 10",
                enter(context),
                text,
            ):
                client.send(each)
        return True
