"""Read a file of SQL whose comments name tests and say what each statement gives."""

import re
from dataclasses import dataclass, field

from rapidfuzz.distance import OSA

from lifekit.errors import InvalidInputError
from lifekit.sql.lexer import Splitter, each_token
from lifekit.text import excerpt

_COMMENT = re.compile(r"(?s)/\*.*?\*/|(?:--|#)[^\n]*+")
_MARKER = re.compile(
    r"(?i)--(?: ?(?P<row>>)|[ \t]++(?:(?P<word>test|fails|gives|gives in any order):"
    r"|gives nothing\s*$))(?P<rest>.*)"
)
_NEAR_MISS = re.compile(
    r"(?i)[-#\s]++(?:(?P<arrow>=?>)|(?P<word>\w++)(?P<colon>(?: in any order)?\s*+:)?)"
)
_WORDS = ("test", "gives", "fails")
_SYNONYMS = {"returns", "expect", "expects", "expected", "raises", "throws", "error", "result"}
_FORMS = (
    "The markers are `-- test: NAME`, `-- gives: ROW`, `-- > ROW`, `-- gives in any order:`, "
    "`-- gives nothing` and `-- fails: CODE`. If this is only a comment, reword it."
)


@dataclass
class ResultSet:
    rows: list[str] = field(default_factory=list)  # as they are written
    is_in_any_order: bool = False


@dataclass
class Statement:
    text: str
    line: int
    gives: list[ResultSet] | None = None  # None if no marker says what it gives
    fails: str | None = None

    @property
    def asserts(self) -> bool:
        return self.gives is not None or self.fails is not None


@dataclass
class Test:
    name: str
    line: int
    statements: list[Statement] = field(default_factory=list)


def read_script(text: str, source: str) -> list[Test]:
    """A file's sections. The first has no name, and holds what stands above any `-- test:`."""
    return _Reader(text, source).read()


def read_tests(text: str, source: str, default_name: str) -> list[Test]:
    """A file's tests, each preceded by the set-up. A file with no `-- test:` is one test."""
    set_up, *tests = read_script(text, source)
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
    def __init__(self, text: str, source: str) -> None:
        self._text, self._source, self._tests = text, source, [Test("", 1)]
        self._line, self._counted_to = 1, 0

    def read(self) -> list[Test]:
        splitter, position = Splitter(self._text), 0
        while piece := splitter.next_statement():
            self._obey_comments(position, piece.start)
            statement = Statement(self._text[piece.start : piece.end], self._line_at(piece.start))
            self._tests[-1].statements.append(statement)
            self._refuse_markers_within(statement.text, piece.start)
            position = piece.end
        self._obey_comments(position, len(self._text))
        for statement in (each for test in self._tests for each in test.statements):
            if not all(each.rows for each in statement.gives or ()):
                self._line = statement.line
                raise self._refusal(
                    "no row follows `-- gives:`. Add one, or say `-- gives nothing`."
                )
        return self._tests

    def _obey_comments(self, start: int, end: int) -> None:
        for comment in _COMMENT.finditer(self._text, start, end):
            self._line_at(comment.start())
            if marker := _MARKER.match(comment[0]):
                self._obey(marker["row"] or (marker["word"] or "").lower(), marker["rest"].strip())
            elif _is_near_miss(comment[0]):
                raise self._refusal(f"{excerpt(comment[0])} is no marker. {_FORMS}")

    def _obey(self, word: str, rest: str) -> None:
        if word in ("test", "fails", ">") and not rest:
            raise self._refusal(f"this marker is empty. {_FORMS}")
        if word == "test":
            self._tests.append(Test(rest, self._line))
            return
        if not self._tests[-1].statements:
            raise self._refusal("this marker follows no statement. Put it after one.")
        statement = self._tests[-1].statements[-1]
        is_contradicted = statement.gives == [] or (not word and statement.gives)
        if statement.fails is not None or (is_contradicted and word != "fails"):
            raise self._refusal("this cannot follow the marker before it. Take one out.")
        if word == "fails":
            statement.fails = rest
            return
        statement.gives = statement.gives or []
        if word.startswith("gives") or (word and not statement.gives):
            statement.gives.append(ResultSet(is_in_any_order=word.endswith("order")))
        if rest:
            statement.gives[-1].rows.append(rest)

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
        return bool(re.match(r"(?i)/\*\s*+(gives|fails)( in any order)?:", comment))
    if not (found := _NEAR_MISS.match(comment)):
        return False
    word = (found["word"] or "").lower()
    is_alike = word in _SYNONYMS or any(OSA.distance(word, each) <= 1 for each in _WORDS)
    return bool(found["arrow"] or word in _WORDS or (found["colon"] and is_alike))
