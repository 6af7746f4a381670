"""Put off what Alembic imports and a deployment to MySQL hardly ever uses."""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

# One loads SQLAlchemy's dialect and the other Pygments: together a seventh of a command's start.
_RARELY_USED = ("alembic.ddl.postgresql", "mako.exceptions")


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, _: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _RARELY_USED else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


def begin() -> None:
    """Each loads when something in it is first used. For lifekit's own process only."""
    sys.meta_path.insert(0, _Finder)


def end() -> None:
    """Before someone else's code runs, which may take Alembic to PostgreSQL."""
    if _Finder in sys.meta_path:
        sys.meta_path.remove(_Finder)
        for name in _RARELY_USED:
            dir(sys.modules.get(name))
