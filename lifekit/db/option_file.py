"""Read MySQL option files, as `my_print_defaults` does.

The driver has a reader too, but it keeps the quotes and trailing comments that the `mysql`
client removes, and so sends the wrong password.
"""

import logging
import re
from collections.abc import Collection
from pathlib import Path

from lifekit.errors import InvalidInputError

_SPACE = " \t\r\f\v"
_BEFORE_COMMENT = re.compile(r"""(?:[^#'"]++|'(?:\\.?|[^'\\])*+'?|"(?:\\.?|[^"\\])*+"?)*+""")
_ESCAPES = {"b": "\b", "n": "\n", "r": "\r", "s": " ", "t": "\t", "\\": "\\", '"': '"', "'": "'"}
_MAX_INCLUDE_DEPTH = 10


def read_options(path: Path, groups: Collection[str], depth: int = 0) -> dict[str, str]:
    """Return the groups' options, with - in names as _. A repeated option has its last value."""
    if depth > _MAX_INCLUDE_DEPTH:
        raise InvalidInputError(f"The option file {path} includes itself. Remove the !include.")
    try:
        data = path.expanduser().read_bytes()
    except OSError as error:
        problem = f"Cannot read the option file {path}: {error.strerror}."
        if not depth:
            raise InvalidInputError(f"{problem} Check option_files in the URL.") from None
        logging.getLogger("lifekit").warning("Warning: %s Going on without it.", problem)
        return {}

    options: dict[str, str] = {}
    group = None
    # The client reads bytes, so a comment may be in any encoding.
    for number, line in enumerate(data.decode("utf-8-sig", "surrogateescape").split("\n"), 1):
        line = line.strip(_SPACE)
        found: dict[str, str] = {}
        if include := re.fullmatch(r"!\s*+include(dir)?\s++(.+)", line):
            for included in _files_in(Path(include[2])) if include[1] else [Path(include[2])]:
                found |= read_options(included, groups, depth + 1)
        elif heading := re.match(r"\[([^]]*+)\]", line):
            group = heading[1].rstrip(_SPACE).lower()
        elif line and line[0] not in "#;!":
            if group is None:
                raise InvalidInputError(
                    f"Line {number} of {path} stands before any group, or the file is not UTF-8. "
                    "Start it with [client]."
                )
            found = _option(line) if group in groups else {}
        # Order by last mention, so that the last of an option's several spellings wins.
        for name, value in found.items():
            options.pop(name, None)
            options[name] = value
    return options


def _files_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InvalidInputError(f"An option file includes {folder}, which is no folder. Mend that.")
    return sorted(folder.glob("*.cnf"))


def _option(line: str) -> dict[str, str]:
    uncommented = _BEFORE_COMMENT.match(line)
    assert uncommented  # it matches the empty text
    name, _, value = (part.strip(_SPACE) for part in uncommented[0].partition("="))
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    value = re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), value)
    return {name.replace("-", "_"): value}
