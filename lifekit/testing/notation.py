"""Read a file of SQL whose comments name tests and say what each statement gives."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from rapidfuzz.distance import OSA

from lifekit.errors import InvalidInputError
from lifekit.sql.file_text import read_text
from lifekit.sql.lexer import Splitter, each_token
from lifekit.testing.values import names_in
from lifekit.text import excerpt

_COMMENT = re.compile(r"(?s)/\*.*?\*/|(?:--|#)[^\n]*+")
_MARKER = re.compile(
    r"(?i)--(?: ?(?P<row>>)|[ \t]++(?:(?P<word>test|fails|warns|columns|gives|gives in any order):"
    r"|(?P<phrase>gives nothing|gives no rows|warns nothing)\s*$))(?P<rest>.*)"
)
_SOURCE = re.compile(r"(?i)(?:source|\\\.)[ \t]++(?P<name>[^\n;]*?)[ \t]*+(?:;|(?=\n|--\s|\Z))")
_TEST = re.compile(r"(?im)^[ \t]*+--[ \t]++test:")
_NEAR_MISS = re.compile(
    r"(?i)[-#\s]++(?:(?P<arrow>=?>)|(?P<word>\w++)(?P<colon>(?: in any order)?\s*+:)?)"
)
_WORDS = ("test", "gives", "fails")
_WORDS_WITH_A_COLON = (*_WORDS, "warns", "columns")
_SYNONYMS = {"returns", "expect", "expects", "expected", "raises", "throws", "error", "result"}
_FORMS = (
    "The markers are `-- test: NAME`, `-- gives: ROW`, `-- > ROW`, `-- gives in any order:`, "
    "`-- gives no rows`, `-- gives nothing`, `-- columns: NAMES`, `-- warns: CODE`, "
    "`-- warns nothing` and `-- fails: CODE`. If this is only a comment, reword it."
)


@dataclass
class ResultSet:
    rows: list[str] = field(default_factory=list)  # as they are written
    is_in_any_order: bool = False
    columns: list[str] = field(default_factory=list)  # those to compare; empty for all
    is_empty: bool = False  # as `-- gives no rows` says


@dataclass
class Statement:
    text: str
    line: int
    gives: list[ResultSet] | None = None  # None if no marker says what it gives
    fails: str | None = None
    warns: list[str] | None = None
    file: str = ""

    @property
    def asserts(self) -> bool:
        return (self.gives, self.fails, self.warns) != (None, None, None)


@dataclass
class Test:
    name: str
    line: int
    statements: list[Statement] = field(default_factory=list)


def names_a_test(text: str) -> bool:
    return bool(_TEST.search(text))


def read_script(text: str, source: str, root: Path | None = None) -> list[Test]:
    """A file's sections. The first has no name, and holds what stands above any `-- test:`.

    A file that `source` names is looked for beside this one, and then in `root`.
    """
    return _Reader(text, source, root, ()).read()


def read_tests(text: str, source: str, default_name: str, root: Path | None = None) -> list[Test]:
    """A file's tests, each preceded by the set-up. A file with no `-- test:` is one test."""
    set_up, *tests = read_script(text, source, root)
    if not tests:
        set_up, tests = Test("", 1), [Test(default_name, 1, set_up.statements)]
    names = set()
    for test in tests:
        if not any(statement.asserts for statement in test.statements):
            raise InvalidInputError(
                f"{source}:{test.line}: this asserts nothing. Say what a statement gives, with "
                "`-- gives: ROW`, `-- gives nothing` or `-- fails: CODE`."
            )
        if test.name in names:
            raise InvalidInputError(
                f"{source}:{test.line}: an earlier test has this name. Change one."
            )
        names.add(test.name)
    return [Test(each.name, each.line, set_up.statements + each.statements) for each in tests]


class _Reader:
    def __init__(self, text: str, source: str, root: Path | None, outer: tuple[Path, ...]) -> None:
        """`outer` has the files whose `source` lines have led here."""
        self._text, self._source, self._tests = text, source, [Test("", 1)]
        self._root, self._open_files = root, (*outer, Path(source).resolve())
        self._line, self._counted_to = 1, 0
        self._columns: list[str] = []  # of the next result set

    def read(self) -> list[Test]:
        splitter, position = Splitter(self._text), 0
        while piece := splitter.next_statement():
            self._obey_comments(position, piece.start)
            line = self._line_at(piece.start)
            if command := _SOURCE.match(self._text, piece.start):
                self._tests[-1].statements += self._sourced(command["name"])
                position = splitter.position = command.end()
                continue
            statement = Statement(self._text[piece.start : piece.end], line, file=self._source)
            self._tests[-1].statements.append(statement)
            self._refuse_markers_within(statement.text, piece.start)
            position = piece.end
        self._obey_comments(position, len(self._text))
        for statement in (each for test in self._tests for each in test.statements):
            if not all(each.rows or each.is_empty for each in statement.gives or ()):
                self._line = statement.line
                raise self._refusal(
                    "no row follows `-- gives:`. Add one, or say `-- gives no rows`."
                )
        return self._tests

    def _sourced(self, name: str) -> list[Statement]:
        folders = [Path(self._source).parent, *filter(None, [self._root])]
        path = next(filter(os.path.isfile, (folder / name for folder in folders)), None)
        if not path:
            raise self._refusal(
                f"{excerpt(name, 200)} is not beside this file, nor in the project's folder."
            )
        if path.resolve() in self._open_files:
            raise self._refusal(f"{name} leads back to this line. Take one `source` out.")
        reader = _Reader(read_text(path), os.path.relpath(path), self._root, self._open_files)
        set_up, *tests = reader.read()
        if tests:
            raise self._refusal(f"{name} has tests of its own. Move its set-up to another file.")
        return set_up.statements

    def _obey_comments(self, start: int, end: int) -> None:
        for comment in _COMMENT.finditer(self._text, start, end):
            self._line_at(comment.start())
            if marker := _MARKER.match(comment[0]):
                word = marker["row"] or marker["word"] or marker["phrase"]
                self._obey(word.lower(), marker["rest"].strip())
            elif _is_near_miss(comment[0]):
                raise self._refusal(f"{excerpt(comment[0])} is no marker. {_FORMS}")
        self._refuse_unused_columns()

    def _obey(self, word: str, rest: str) -> None:
        if word in ("test", "fails", "warns", "columns", ">") and not rest:
            raise self._refusal(f"this marker is empty. {_FORMS}")
        if word in ("test", "fails", "columns", "gives nothing"):
            self._refuse_unused_columns()
        if word == "test":
            self._tests.append(Test(rest, self._line))
            return
        if not self._tests[-1].statements:
            raise self._refusal("this marker follows no statement. Put it after one.")
        statement = self._tests[-1].statements[-1]
        if statement.fails is not None or self._contradicts(word, statement):
            raise self._refusal("this cannot follow the marker before it. Take one out.")
        if word == "fails":
            statement.fails = rest
        elif word == "columns":
            self._columns = names_in(rest)
        elif word.startswith("warns"):
            statement.warns = [*(statement.warns or ()), *[rest] * bool(rest)]
        else:
            statement.gives = self._with_result(statement.gives or [], word, rest)

    def _contradicts(self, word: str, statement: Statement) -> bool:
        if word.startswith("warns"):
            return statement.warns == [] or bool(statement.warns and word == "warns nothing")
        if not statement.gives:
            return statement.gives == [] and word != "fails"
        follows_no_rows = statement.gives[-1].is_empty and not self._columns
        return word == "gives nothing" or (word == ">" and follows_no_rows)

    def _with_result(self, gives: list[ResultSet], word: str, row: str) -> list[ResultSet]:
        if word != "gives nothing" and (word != ">" or self._columns or not gives):
            gives.append(
                ResultSet([], word.endswith("order"), self._columns, word.endswith("rows"))
            )
            self._columns = []
        if row:
            gives[-1].rows.append(row)
        return gives

    def _refuse_unused_columns(self) -> None:
        if self._columns:
            raise self._refusal(
                "no result follows `-- columns:`. Put it after the statement, and before its rows."
            )

    def _refuse_markers_within(self, statement: str, start: int) -> None:
        """Refuse a marker inside a statement, where it would be ignored."""
        position = 0
        for token in each_token(statement) if "--" in statement else ():
            is_arrow = statement.startswith("-->", token.start())
            comments = _COMMENT.finditer(statement, position, token.start() + 3 * is_arrow)
            for comment in (each for each in comments if _MARKER.match(each[0])):
                self._line_at(start + comment.start())
                raise self._refusal(
                    "this marker stands inside a statement. End that with `;` first."
                )
            position = token.end()

    def _line_at(self, position: int) -> int:
        self._line += self._text.count("\n", self._counted_to, position)
        self._counted_to = position
        return self._line

    def _refusal(self, message: str) -> InvalidInputError:
        return InvalidInputError(f"{self._source}:{self._line}: {message}")


def _is_near_miss(comment: str) -> bool:
    """Whether a comment looks like a misspelled marker."""
    if comment.startswith("/*"):
        return bool(re.match(r"(?i)/\*\s*+(gives|fails|warns|columns)( in any order)?:", comment))
    if re.match(r"(?i)[-#\s]++(no warnings?\s*+$|warn(s|ings?)?\W*+(\d|nothing))", comment):
        return True
    if not (found := _NEAR_MISS.match(comment)):
        return False
    word = (found["word"] or "").lower()
    is_alike = word in _SYNONYMS or any(
        OSA.distance(word, each) <= 1 for each in _WORDS_WITH_A_COLON
    )
    return bool(found["arrow"] or word in _WORDS or (found["colon"] and is_alike))
