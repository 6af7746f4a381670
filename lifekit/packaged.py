"""Locate the board's SQL: inside the installed package, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent
MIGRATIONS, PROCEDURES = _ROOT / "migrations", _ROOT / "procedures"
