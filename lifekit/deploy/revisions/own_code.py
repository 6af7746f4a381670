"""Read a revision's Python, for what its op calls are allowed and whether they can be foreseen."""

import ast
import inspect
import re
import sys
import textwrap
from collections.abc import Callable
from functools import reduce
from itertools import takewhile
from operator import or_
from pathlib import Path
from types import FrameType, ModuleType

from lifekit.sql.statement import NO_CONSENT, Consent, Statement
from lifekit.sql.step_file import DIRECTIVE

_DEPLOYS_OBJECTS = {"apply", "undo", "changes", "op", "deploy_routines", "retire_routines"}
_LIBRARIES = ("alembic", "sqlalchemy", "lifekit")
_ASKS_THE_SERVER = {"get_bind", "get_context", "inspect", "create_engine", "context"}


def only_deploys_objects(code: Callable[..., None]) -> bool:
    return set(inspect.unwrap(code).__code__.co_names) <= _DEPLOYS_OBJECTS


def is_plain(code: Callable[..., None]) -> bool:
    """Whether the function is just a list of op calls, and so sends the same each time."""
    function = inspect.unwrap(code)
    try:
        (tree,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except (OSError, SyntaxError, ValueError):
        return False
    if any(isinstance(node, ast.Try) or _may_copy_a_table(node) for node in ast.walk(tree)):
        return False  # after a failure it sends statements of its own
    known = {name for name, value in function.__globals__.items() if _is_of_a_library(value)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [getattr(node, "module", None) or each.name for each in node.names]
            if all(module.startswith(_LIBRARIES) for module in modules):
                known |= {each.asname or each.name for each in node.names}
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            known.add(node.id)
    names = {getattr(node, "attr", None) or getattr(node, "id", None) for node in ast.walk(tree)}
    called = (_root_of(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call))
    return not names & _ASKS_THE_SERVER and all(name in known for name in called)


def as_sent_by(code: Callable[..., None], text: str) -> Statement:
    """A statement that the revision is sending now, with the line and consent of its call."""
    file = inspect.unwrap(code).__code__.co_filename
    frame: FrameType | None = sys._getframe()
    lines = []
    while frame:
        lines += [frame.f_lineno] * (frame.f_code.co_filename == file)
        frame = frame.f_back
    allows = reduce(or_, (_consent_at(file, line, text) for line in lines), NO_CONSENT)
    return Statement(text.encode(errors="replace"), lines[0] if lines else 0, None, allows)


def file_of(code: Callable[..., None]) -> Path:
    return Path(inspect.unwrap(code).__code__.co_filename)


def _consent_at(file: str, line: int, statement: str) -> Consent:
    """What the comments above the op call at that line allow.

    A batch sends its statements as its block ends, so each is matched to its call by its column.
    """
    try:
        lines = Path(file).read_text(encoding="utf-8", errors="replace").split("\n")
        tree = ast.parse("\n".join(lines).removeprefix("\ufeff"))
    except (OSError, SyntaxError):
        return NO_CONSENT
    blocks = (each for each in ast.walk(tree) if isinstance(each, ast.With) and each.lineno == line)
    starts = [
        call.lineno
        for block in blocks
        for call in ast.walk(block)
        if isinstance(call, ast.Call) and call.args and isinstance(call.args[0], ast.Constant)
        if re.search(rf"(COLUMN|MODIFY|CHANGE) `?{re.escape(str(call.args[0].value))}\b", statement)
    ]
    return reduce(or_, (_consent_in(lines[: start - 1]) for start in (line, *starts)))


def _consent_in(lines_above: list[str]) -> Consent:
    comments = takewhile(lambda text: text.startswith("#"), map(str.strip, reversed(lines_above)))
    directives = filter(None, map(DIRECTIVE.match, comments))
    return reduce(or_, (Consent.given_by(found[1]) for found in directives), NO_CONSENT)


def _may_copy_a_table(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "batch_alter_table"):
        return False
    return len(node.args) > 2 or any(each.arg != "schema" for each in node.keywords)


def _root_of(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Call):
        node = node.value if isinstance(node, ast.Attribute) else node.func
    return node.id if isinstance(node, ast.Name) else ""


def _is_of_a_library(value: object) -> bool:
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(home).startswith(_LIBRARIES)
