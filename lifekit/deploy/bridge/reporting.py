"""Make a deployment's notes and errors show, under `alembic` as under `lifekit`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from alembic.util import CommandError

from lifekit.errors import LifekitError
from lifekit.text import printable


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if not message.startswith(("Context impl", "Will assume", "Generating static")):
            with suppress(OSError):  # the terminal may be gone
                print(printable(message), file=sys.stderr)


def show_progress(*other_loggers: str) -> None:
    """Send these loggers' messages to stderr, unless something else has set them up."""
    for logger in map(logging.getLogger, ("lifekit.deploy", *other_loggers)):
        logger.disabled = False  # as an alembic.ini leaves every logger that it does not name
        if not logger.handlers:
            logger.addHandler(_ToStderr())
            logger.setLevel(logging.INFO)
            logger.propagate = logger.name != "lifekit.deploy"


@contextmanager
def as_alembic_errors() -> Iterator[None]:
    try:
        yield
    except LifekitError as error:
        # Alembic shows this class without a traceback.
        raise CommandError(printable(str(error))) from error
