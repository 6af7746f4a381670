"""Just enough of MySQL's lexical rules to split, compare and write statements.

A quote or comment that is never closed runs to the end of the text, which keeps scanning linear.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple, TypeAlias

Token: TypeAlias = re.Match[str]
Edit: TypeAlias = tuple[int, int, str]  # a span of a text, and what takes its place

_FLAGS = re.VERBOSE | re.DOTALL
_LINE_COMMENT = r"\#[^\n]*+ | --(?=\s|\Z)[^\n]*+"
_BLOCK = r"/\*.*?(?:\*/|\Z)"
_COMMENT = rf"{_LINE_COMMENT} | (?!/\*(?:[!+]|M!)){_BLOCK}"
_VERSIONED = re.compile(r"/\*(M?)!(\d{5,6})?(.*?)(?:\*/)?", re.DOTALL)
_DELIMITER_COMMAND = re.compile(r"(?i)delimiter[ \t]++(\S++)[^\n]*+")
_DELIMITER_LINE = re.compile(r"(?i)\ndelimiter")
_USE_COMMAND = re.compile(r"(?i)use[ \t]++(?:`[^`\n]++`|\w++)(?=[ \t]*+(?:\n|\Z))")
# No statement begins with two dashes, so Liquibase's --changeset needs no space after them.
_BLANK = re.compile(rf"(?:\s++ | --[^\n]*+ | {_COMMENT})*+", _FLAGS)
_ANY_COMMENT = re.compile(rf"--[^\n]*+ | {_COMMENT}", _FLAGS)
_FOREIGN_LANGUAGE = re.compile(r"(?i)\bLANGUAGE\s++JAVASCRIPT\b")
_DOLLAR_QUOTED = r"(?i:\bAS)\s*+(?P<tag>\$\w*+\$).*?(?:(?P=tag)|\Z)"
_ESCAPES = {"0": "\0", "b": "\b", "n": "\n", "r": "\r", "t": "\t", "Z": "\x1a"}
_ESCAPES |= {"%": r"\%", "_": r"\_"}


def has_escapes(sql_mode: str | None) -> bool:
    """Whether a backslash escapes the next character of a string in this mode."""
    return "NO_BACKSLASH_ESCAPES" not in (sql_mode or "").upper()


def has_ansi_quotes(sql_mode: str | None) -> bool:
    return bool(re.search("(?i)ANSI|ORACLE|MSSQL|POSTGRESQL|DB2|MAXDB", sql_mode or ""))


@cache
def _atoms(sql_mode: str | None, has_dollar_quotes: bool) -> str:
    """A pattern for what is one token whatever it holds: quotes, version comments and hints."""

    def quoted(mark: str, escapes: bool) -> str:
        inside = rf"[^{mark}\\]++|\\.?" if escapes else f"[^{mark}]++"
        return f"{mark}(?:{inside}|{mark}{mark})*+{mark}?"

    escapes = has_escapes(sql_mode)
    double = quoted('"', escapes and not has_ansi_quotes(sql_mode))
    quotes = "|".join([quoted("'", escapes), double, quoted("`", False)])
    versioned = rf"/\*M?!(?:{quotes} | {_LINE_COMMENT} | {_BLOCK} | (?!\*/).)*+(?:\*/)?"
    atoms = f"{quotes} | {versioned} | {_BLOCK}"
    return f"{atoms} | (?P<foreign>{_DOLLAR_QUOTED})" if has_dollar_quotes else atoms


def _has_dollar_quotes(text: str) -> bool:
    """Whether $$ can quote a body here. Outside JavaScript it is a name or a delimiter."""
    return "$" in text and bool(_FOREIGN_LANGUAGE.search(text))


@cache
def _token_pattern(sql_mode: str | None, has_dollar_quotes: bool) -> re.Pattern[str]:
    # The class is negated, because a range up to U+FFFF takes 10 ms to compile.
    word = r"(?: [\w$]++ | [^\0-\x7f\xa0\U00010000-\U0010ffff] )++"
    atoms = _atoms(sql_mode, has_dollar_quotes)
    return re.compile(rf"(?P<skip>\s++ | {_COMMENT}) | {atoms} | {word} | .", _FLAGS)


def each_token(text: str, sql_mode: str | None = None) -> Iterator[Token]:
    found = _token_pattern(sql_mode, _has_dollar_quotes(text)).finditer(text)
    return (token for token in found if token.lastgroup != "skip")


def scan(text: str, sql_mode: str | None = None) -> list[Token]:
    """The tokens with their positions, without white space and comments."""
    return list(each_token(text, sql_mode))


def words(text: str, sql_mode: str | None = None) -> list[str]:
    """The tokens in a form that ignores layout, comments, letter case and backquotes."""
    tokens = (token[0] for token in each_token(text, sql_mode))
    return [word if word[0] in "'\"" else unquote(word).lower() for word in tokens]


def quote(name: str) -> str:
    """The name in backquotes, which are valid in any sql_mode."""
    return "`" + name.replace("`", "``") + "`"


def unquote(name: str) -> str:
    mark = name[0]
    return name[1:-1].replace(mark * 2, mark) if mark in '`"' and len(name) > 1 else name


def literal(text: str, sql_mode: str | None = None) -> str:
    """A string literal, for scripts and statements that cannot bind values."""
    escaped = text.replace("\\", "\\\\") if has_escapes(sql_mode) else text
    return "'" + escaped.replace("'", "''") + "'"


def value_of(token: str, sql_mode: str | None = None) -> str:
    """What a string literal, or a name with or without quotes, stands for."""
    mark = token[0]
    if mark not in "'\"":
        return unquote(token)
    if not has_escapes(sql_mode):
        return token[1:-1].replace(mark * 2, mark)
    return re.sub(
        rf"(?s)\\(.)|{mark}{mark}",
        lambda found: _ESCAPES.get(found[1], found[1]) if found[1] else mark,
        token[1:-1],
    )


def unwrap(
    text: str, sql_mode: str | None = None, runs: Callable[[bool, int], bool] = lambda *_: True
) -> str:
    """The text with each version comment replaced by its code, or dropped.

    `runs(is_for_mariadb, version)` chooses which. Line numbers do not change.
    """
    if "/*!" not in text and "/*M!" not in text:
        return text

    def opened(token: Token) -> str:
        if not (comment := _VERSIONED.fullmatch(token[0])):
            return token[0]
        if runs(bool(comment[1]), int(comment[2] or 0)):
            return f" {comment[3]} "
        return " " + "\n" * token[0].count("\n")

    return _token_pattern(sql_mode, _has_dollar_quotes(text)).sub(opened, text)


def with_escaped_returns(text: str, sql_mode: str | None = None) -> str:
    """The text with each carriage return in a string escaped, so that a file can hold it."""
    if "\r" not in text or not has_escapes(sql_mode):
        return text
    marks = "'" if has_ansi_quotes(sql_mode) else "'\""

    def escaped(token: Token) -> str:
        if token[0][0] not in marks:
            return token[0]
        return re.sub(r"(?s)\\?\r|(\\.)", lambda found: found[1] or "\\r", token[0])

    return _token_pattern(sql_mode, _has_dollar_quotes(text)).sub(escaped, text)


def as_valid_text(shown: str | bytes, sql_mode: str | None = None) -> str:
    """SHOW CREATE's output as text. A string that is not UTF-8 becomes a hex literal."""
    if isinstance(shown, str):
        return shown

    def readable(token: Token) -> str:
        if not re.search("[\udc80-\udcff]", token[0]):
            return token[0]
        if token[0][0] not in "'\"":
            return token[0].encode(errors="surrogateescape").decode(errors="replace")
        digits = value_of(token[0], sql_mode).encode(errors="surrogateescape").hex().upper()
        return f"{' ' * token.string[token.start() - 1].isalnum()}X'{digits}'"

    return _token_pattern(sql_mode, False).sub(readable, shown.decode(errors="surrogateescape"))


def with_strings_as(
    replacement: str, text: str, sql_mode: str | None = None, marks: str = "'\""
) -> str:
    """The text without comments, and with each string between such marks replaced."""

    def replaced(found: Token) -> str:
        if found[0].startswith(("/*!", "/*M!")):
            return found[0][:3] + with_strings_as(replacement, found[0][3:], sql_mode, marks)
        return replacement if found[0][0] in marks else " " if found["skip"] else found[0]

    atoms = _atoms(sql_mode, _has_dollar_quotes(text))
    pattern = rf"""(?=['"`/\#-]) (?: (?P<skip>{_COMMENT}) | {atoms} )"""
    return re.sub(pattern, replaced, text, flags=_FLAGS)


def spliced(text: str, edits: Iterable[Edit]) -> str:
    """The text with the edits made. They must not overlap; insertions at one place keep order."""
    pieces, position = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[position:start], new]
        position = end
    return "".join([*pieces, text[position:]])


def comments_in(text: str, start: int, end: int) -> Iterator[Token]:
    """The comments in a stretch of text that lies between two statements."""
    return _ANY_COMMENT.finditer(text, start, end)


class Piece(NamedTuple):
    """A stretch of a script from its first token to its last, and the mark that ended it."""

    start: int
    end: int
    ended_by: str
    resume: int


@lru_cache
def _piece_pattern(
    marks: tuple[str, ...], sql_mode: str | None, has_dollar_quotes: bool
) -> re.Pattern[str]:
    ends, atoms = "|".join(map(re.escape, marks)), _atoms(sql_mode, has_dollar_quotes)
    firsts = re.escape("".join(mark[0] for mark in marks) + "'\"`/#-" + "Aa" * has_dollar_quotes)
    # The lookahead is for speed: most characters can begin none of the alternatives.
    return re.compile(
        rf"(?=[{firsts}]) (?: (?P<end>{ends}) | (?P<skip>{_COMMENT}) | {atoms} ) | (?P<eof>\Z)",
        _FLAGS,
    )


class Splitter:
    """Splits a script as the mysql client does. Callers may change `sql_mode` along the way."""

    def __init__(self, script: str) -> None:
        self.script = script
        self.sql_mode: str | None = None
        self.delimiter = ";"
        self.position = 0
        self._has_dollar_quotes = _has_dollar_quotes(script)

    def next_statement(self, *, at_semicolons: bool = False) -> Piece | None:
        """The next statement that is not empty, or None at the end. DELIMITER lines are obeyed."""
        while (start := self.skip_blanks(self.position)) < len(self.script):
            if command := _DELIMITER_COMMAND.match(self.script, start):
                mark = command[1]
                is_quoted = len(mark) > 2 and mark[0] == mark[-1] and mark[0] in "'\"`"
                self.delimiter, self.position = mark[1:-1] if is_quoted else mark, command.end()
            elif command := _USE_COMMAND.match(self.script, start):
                self.position = command.end()
                return Piece(start, command.end(), self.delimiter, command.end())
            else:
                piece = self.piece_at(start, at_semicolons=at_semicolons)
                self.position = piece.resume
                if piece.end > piece.start:
                    return piece
        return None

    def skip_blanks(self, position: int) -> int:
        """The first position from here on that is neither white space nor a comment."""
        blank = _BLANK.match(self.script, position)
        assert blank  # it matches the empty text
        return blank.end()

    def is_command(self, position: int) -> bool:
        """Whether a DELIMITER line begins here."""
        return bool(_DELIMITER_COMMAND.match(self.script, position))

    def piece_at(self, start: int, *, at_semicolons: bool) -> Piece:
        """The piece from `start` to the next delimiter. The splitter does not move."""
        marks = (self.delimiter, ";") if at_semicolons else (self.delimiter,)
        pattern = _piece_pattern(marks, self.sql_mode, self._has_dollar_quotes)
        end = after = start
        for found in pattern.finditer(self.script, start):
            if plain := self.script[after : found.start()].rstrip():
                end = after + len(plain)
            after = found.end()
            if found.lastgroup in ("end", "eof"):
                break
            if found.lastgroup != "skip":
                end = after
        return Piece(start, end, found[0], after)


def for_client(statement: str) -> str:
    """The statement with the terminator that the mysql client needs."""
    if _DELIMITER_LINE.search(statement):
        # The client would join such a line to the next, with no space between.
        tokens = (each for each in each_token(statement) if each.start())
        starts = [t.start() for t in tokens if _DELIMITER_LINE.match(statement, t.start() - 1)]
        statement = spliced(statement, [(start, start, " ") for start in starts])
    if ";" not in statement:
        return statement + ";"
    longest = max(map(len, re.findall(r"\$+", statement)), default=0)
    delimiter = "$" * max(2, longest + 1)
    return f"DELIMITER {delimiter}\n{statement} {delimiter}\nDELIMITER ;"
