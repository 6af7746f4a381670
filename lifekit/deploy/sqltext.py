"""Just enough of MySQL's lexical rules to split, compare and write statements."""

import re
from collections.abc import Iterator
from itertools import count

_COMMENT = r"\#[^\n]* | --(?=\s|\Z)[^\n]* | /\*(?![!+]|M!).*?\*/"
_QUOTED = r"""
    '(?:[^'\\]|\\.|'')*+' | "(?:[^"\\]|\\.|"")*+" | `(?:[^`]|``)*+`
    | /\*.*?\*/  # hints and version comments, which the server acts on
"""
_FLAGS = re.VERBOSE | re.DOTALL
_TOKEN = re.compile(rf"(?P<skip>\s+ | {_COMMENT}) | {_QUOTED} | [\w$]+ | .", _FLAGS)
_DELIMITER_COMMAND = re.compile(r"""(?i)delimiter[ \t]+(["'`]?)(\S+?)\1(?=\s|\Z)[^\n]*""")


def scan(text: str) -> list[re.Match[str]]:
    """The tokens with their positions, without white space and comments."""
    return [token for token in _TOKEN.finditer(text) if not token["skip"]]


def words(text: str) -> list[str]:
    """The tokens in a form that ignores layout, comments, letter case and backquotes."""
    tokens = (token[0] for token in scan(text))
    return [word if word[0] in "'\"" else unquote(word).lower() for word in tokens]


def unquote(name: str) -> str:
    mark = name[0]
    return name[1:-1].replace(mark * 2, mark) if mark in '`"' and len(name) > 1 else name


def literal(text: str) -> str:
    """A string literal, for scripts that cannot bind values."""
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


def split_script(script: str) -> Iterator[str]:
    """The statements of a script for the mysql client, each from its first token to its last."""
    delimiter, position = ";", 0
    start: int | None = None
    end = 0
    while position < len(script):
        if start is None and (command := _DELIMITER_COMMAND.match(script, position)):
            delimiter, position = command[2], command.end()
        elif script.startswith(delimiter, position):
            if start is not None:
                yield script[start:end]
            start, position = None, position + len(delimiter)
        else:
            token = _TOKEN.match(script, position)
            assert token  # the last branch matches anything
            stop = token.end()
            if not token["skip"]:
                if token[0][0] not in "'\"`/":  # a delimiter can touch a word, as in END$$
                    touching = script.find(delimiter, position, stop + len(delimiter) - 1)
                    stop = touching if touching > position else stop
                start, end = position if start is None else start, stop
            position = stop
    if start is not None:
        yield script[start:end]


def for_client(statement: str) -> str:
    """The statement with the terminator that the mysql client needs."""
    if all(token[0] != ";" for token in scan(statement)):
        return statement + ";"
    delimiter = next(mark for n in count() if (mark := "$$" + "$" * n) not in statement)
    return f"DELIMITER {delimiter}\n{statement} {delimiter}\nDELIMITER ;"
