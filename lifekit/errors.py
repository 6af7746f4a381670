"""The exceptions that lifekit raises. Each message names a cause and a remedy."""


class LifekitError(Exception):
    """The base class of all lifekit's errors."""


class InvalidInputError(LifekitError, ValueError):
    """An argument, URL or file cannot be used."""


class CoordinateError(InvalidInputError):
    """A cell is not a pair of integers within BIGINT."""


class PatternError(InvalidInputError):
    """A pattern file cannot be read with certainty."""


class CannotConnectError(LifekitError):
    """There is no target, or no server answers there."""


class ConnectionLostError(CannotConnectError):
    """The connection broke, so the last transaction may or may not have committed."""


class AccessDeniedError(LifekitError):
    """The server refused the login or a privilege, or is read-only."""


class NotMigratedError(LifekitError):
    """The database, or an object that the migrations create, is missing."""


class NotSeededError(LifekitError):
    """The board holds no generation."""


class AlreadySeededError(LifekitError):
    """Seeding would overwrite a board that is in use."""


class NoSuchGenerationError(LifekitError, LookupError):
    """The generation is not stored."""


class EdgeOfPlaneError(LifekitError):
    """A coordinate or the generation number would pass BIGINT."""


class LimitError(LifekitError):
    """The work is larger than a limit that the caller may raise."""


class BusyError(LifekitError):
    """Another client held a lock for too long."""


class DeployError(LifekitError):
    """A migration or repair was refused, or failed."""


class BrokenObjectsError(DeployError):
    """A release has run to its end, and has broken objects in a way that could not be foreseen."""


class LocalServerError(LifekitError):
    """The private MySQL cannot be installed, started or stopped."""


class DatabaseError(LifekitError):
    """The server reported an error that no other class covers."""
