"""Read MySQL option files.

The driver has a reader too, but it keeps the quotes and trailing comments that the `mysql`
client removes, and so sends the wrong password.
"""

import re
from collections.abc import Collection
from pathlib import Path

from lifekit.errors import InvalidInputError

_VALUE = re.compile(r"""(["'])((?:\\.|(?!\1).)*)\1\s*(?:#.*)?$|([^#]*)""")
_ESCAPES = {"b": "\b", "n": "\n", "r": "\r", "s": " ", "t": "\t", "\\": "\\", '"': '"', "'": "'"}
_MAX_INCLUDE_DEPTH = 10


def read_options(path: Path, groups: Collection[str], depth: int = 0) -> dict[str, str]:
    """The options of the given groups, with underscores in their names. The last one wins."""
    if depth > _MAX_INCLUDE_DEPTH:
        raise InvalidInputError(f"The option file {path} includes itself. Remove the !include.")
    try:
        lines = path.expanduser().read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InvalidInputError(
            f"Cannot read the option file {path}: {reason}. Check option_files in the URL."
        ) from None

    options: dict[str, str] = {}
    group = ""
    for line in map(str.strip, lines):
        if include := re.fullmatch(r"!include(dir)?\s+(.+)", line):
            named = Path(include[2])
            for included in sorted(named.glob("*.cnf")) if include[1] else [named]:
                options |= read_options(included, groups, depth + 1)
        elif heading := re.match(r"\[(.*?)\]", line):
            group = heading[1].strip().lower()
        elif group in groups and (option := re.match(r"([\w-]+)\s*(?:=\s*(.*))?", line)):
            options[option[1].replace("-", "_")] = _unquote(option[2] or "")
    return options


def _unquote(text: str) -> str:
    match = _VALUE.match(text)
    assert match  # the second branch matches anything
    value = match[2] if match[1] else match[3].strip()
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), value)
