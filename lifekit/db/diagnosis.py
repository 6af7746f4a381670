"""Turn the driver's errors into lifekit's."""

from collections.abc import Callable
from typing import TypeAlias

from mysql.connector.errors import ReadTimeoutError, WriteTimeoutError

from lifekit import errors
from lifekit.text import printable

Diagnoser: TypeAlias = Callable[[BaseException], errors.LifekitError]
_Table: TypeAlias = dict[tuple[int, ...], tuple[type[errors.LifekitError], str]]

NO_SUCH_TABLE, WOULD_WRITE = 1146, 1792
TOO_MANY_CONNECTIONS = (1040, 1203, 1226)
# The server rejected a statement, as opposed to being busy or unreachable.
REFUSALS = (errors.DatabaseError, errors.AccessDeniedError, errors.NotMigratedError)
_CONNECTION_LOST = (1053, 1927, 2006, 2013, 2055, 3100, 3169)
_IDLE_TOO_LONG = 4031  # on MariaDB, this is a FOLLOWS that names a missing trigger
_IN_ANY_DATABASE: _Table = {
    (1045, 1698, 3118, 4151, 1820, 1862, 3159): (
        errors.AccessDeniedError,
        "Access denied: {}. Check the user, password and TLS options. If the login itself works, "
        "a view may have lost its definer: run `lifekit check`.",
    ),
    (1044, 1142, 1143, 1227, 1345, 1370): (
        errors.AccessDeniedError,
        "Access denied: {}. `lifekit grants --help` shows what each role needs.",
    ),
    (1290, 1792, 1836): (
        errors.AccessDeniedError,
        "This server is read-only: {}. Connect to the primary to write.",
    ),
    TOO_MANY_CONNECTIONS: (
        errors.CannotConnectError,
        "{}. A deployment uses up to three connections, and one to cancel a statement. "
        "Raise that limit, or close other connections of the account.",
    ),
    (1049,): (errors.NotMigratedError, "Not migrated: {}. `lifekit upgrade` creates it."),
    (1449,): (errors.AccessDeniedError, "{}. Run `lifekit repair` as a lasting account."),
    (1205, 1213): (errors.BusyError, "Another client holds a lock: {}. Try again."),
}

# Every SIGNAL shares one error number, so the board's routines start each message with a label.
_SIGNAL = 1644
_SIGNAL_LABELS: dict[str, type[errors.LifekitError]] = {
    "Nothing seeded": errors.NotSeededError,
    "Edge of BIGINT": errors.EdgeOfPlaneError,
    "Bad argument": errors.InvalidInputError,
    "Too large": errors.LimitError,
    "Bad pattern": errors.PatternError,
    "Board in use": errors.AlreadySeededError,
    "No such generation": errors.NoSuchGenerationError,
}
_ON_THE_BOARD: _Table = {
    (1146, 1305, 1356): (
        errors.NotMigratedError,
        "Not migrated: {}. Run `lifekit upgrade`; if that finds nothing to do, `lifekit repair`.",
    ),
    (1690,): (
        errors.EdgeOfPlaneError,
        "The colony or its generation number is at the edge of BIGINT, so the step was not stored. "
        "Seed it again nearer the origin.",
    ),
    (1205, 1213): (
        errors.BusyError,
        "Another client holds the board: {}. This piece of work was not stored. Look for an open "
        "transaction in information_schema.INNODB_TRX, then try again.",
    ),
    (1317, 3024): (
        errors.DatabaseError,
        "The server interrupted the work: {}. Only whole generations are stored; run it again.",
    ),
}


def error_number(error: BaseException) -> int | None:
    """Return the MySQL error number of a driver error, or of an error raised from one."""
    cause = getattr(error, "orig", None) or error
    number = getattr(cause, "errno", None) or next(iter(cause.args), None)
    if isinstance(number, int):
        return number
    return error_number(error.__cause__) if error.__cause__ else None


def first_cause(error: BaseException) -> BaseException:
    """Return the error beneath lifekit's wrappers, which is usually the driver's."""
    is_wrapped = isinstance(error, errors.LifekitError) and error.__cause__
    return first_cause(error.__cause__) if is_wrapped and error.__cause__ else error


def server_message(error: BaseException) -> str:
    """Return the driver's message, without the statement that SQLAlchemy appends."""
    cause = getattr(error, "orig", None) or error
    is_pair = len(cause.args) == 2 and isinstance(cause.args[0], int)  # PyMySQL and mysqlclient
    said = getattr(cause, "msg", None) or (cause.args[1] if is_pair else cause)
    return printable(str(said)).rstrip(".")


def is_client_timeout(error: BaseException) -> bool:
    """Return whether the client's read_timeout or write_timeout caused the error.

    The error number cannot tell, since the driver reuses that of the server's own time limit.
    """
    cause = getattr(error, "orig", None) or error
    if isinstance(cause, ReadTimeoutError | WriteTimeoutError):
        return True
    return bool(error.__cause__ and is_client_timeout(error.__cause__))


def diagnose(error: BaseException) -> errors.LifekitError:
    """Return the LifekitError for a failed statement on the board."""
    if error_number(error) == _SIGNAL:
        message = server_message(error)
        return _SIGNAL_LABELS.get(message.partition(":")[0], errors.DatabaseError)(f"{message}.")
    return _look_up(error, _IN_ANY_DATABASE | _ON_THE_BOARD, "lifekit status")


def diagnose_plainly(error: BaseException) -> errors.LifekitError:
    """Return the LifekitError for a failed statement in any database, with no advice on Life."""
    return _look_up(error, _IN_ANY_DATABASE, "lifekit check")


def _look_up(error: BaseException, table: _Table, command: str) -> errors.LifekitError:
    number, message = error_number(error), server_message(error)
    outcome = (
        "The last piece of work is stored whole or not at all, and was not repeated. "
        f"See which with `{command}` before going on."
    )
    if is_client_timeout(error):
        return errors.ConnectionLostError(
            "The server did not answer within this client's read_timeout or write_timeout, so the "
            f"statement was cancelled. Raise that option. {outcome}"
        )
    for numbers, (kind, template) in table.items():
        if number in numbers:
            return kind(template.format(message))
    is_lost = number in _CONNECTION_LOST or (number == _IDLE_TOO_LONG and "timeout" in message)
    if is_lost or getattr(error, "connection_invalidated", False):
        return errors.ConnectionLostError(f"The connection was lost: {message}. {outcome}")
    return errors.DatabaseError(f"MySQL error {number}: {message}.")


def diagnose_login(error: BaseException, target: str) -> errors.LifekitError:
    """Return the LifekitError for a failed attempt to connect."""
    diagnosis = diagnose_plainly(error)
    is_known = isinstance(diagnosis, errors.AccessDeniedError | errors.NotMigratedError)
    if is_known or error_number(error) in TOO_MANY_CONNECTIONS:
        return diagnosis
    return errors.CannotConnectError(
        f"Cannot connect to {target}: {server_message(error)}. "
        "Check that the server runs, and the host, port, socket and TLS options."
    )
