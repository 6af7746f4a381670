"""What it takes to run the env.py of Flask-Migrate, or of Alembic's async template."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, NullPool, create_engine
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.mysql.mysqlconnector import MySQLDialect_mysqlconnector
from sqlalchemy.util import await_only

from lifekit.errors import DeployError

# An env.py that is given this reaches lifekit's own URL, by lifekit's way of logging in.
PLACEHOLDER_HOST = "lifekit.invalid"
PLACEHOLDER_URL = f"mysql+lifekit://{PLACEHOLDER_HOST}"


class PlaceholderDialect(MySQLDialect_mysqlconnector):
    supports_statement_cache = True

    @classmethod
    def get_async_dialect_cls(cls, url: URL) -> "type[_AwaitedDialect]":
        return _AwaitedDialect


class _AwaitedDialect(PlaceholderDialect):
    """A dialect that an async env.py accepts. It blocks, which a migration can afford."""

    supports_statement_cache = is_async = True

    @classmethod
    def get_pool_class(cls, url: URL) -> type[NullPool]:
        return NullPool

    def do_execute(self, *arguments: Any, **named: Any) -> None:
        await_only(asyncio.sleep(0))  # SQLAlchemy insists that something is awaited
        super().do_execute(*arguments, **named)  # type: ignore[no-untyped-call]


registry.register("mysql.lifekit", __name__, PlaceholderDialect.__name__)


def is_for_flask(env_file: Path) -> bool:
    return env_file.is_file() and b"current_app.extensions" in env_file.read_bytes()


@contextmanager
def flask_application(*, has_url: bool) -> Iterator[None]:
    """Enter the context of the application that the `flask` command would find."""
    try:
        from flask import cli, current_app, has_app_context
    except ImportError:
        raise DeployError("This project's env.py needs Flask. Install lifekit beside it.") from None
    try:
        cli.load_dotenv()
        application = current_app if has_app_context() else cli.ScriptInfo().load_app()
    except cli.NoAppException as error:
        cause = error.message.strip().splitlines()[-1]
        raise DeployError(f"Cannot load the Flask application: {cause} Set FLASK_APP.") from None
    with application.app_context():
        engines = application.extensions["migrate"].db.engines
        own = engines[None]
        if has_url:  # for env.py, and for a revision that uses the application's models
            engines[None] = create_engine(PLACEHOLDER_URL, poolclass=NullPool)
        try:
            yield
        finally:
            engines[None] = own
