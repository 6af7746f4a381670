"""Who may import whom."""

import ast
import re
from graphlib import TopologicalSorter

from tests.support.sandbox import ROOT

FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in (ROOT / "lifekit").rglob("*.py")
}
GAME = {"board", "generation", "history", "patterns", "plane", "render", "verify"}


def imports(module):
    """Those inside functions count too."""
    found = set()
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            named = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in FILES else node.module for name in named}
    return found & FILES.keys()


def part(module):
    return [*module.split("."), "board"][1]  # the package itself offers Board


def test_no_import_goes_round_in_a_circle():
    graph = {module: imports(module) for module in FILES}
    assert set(TopologicalSorter(graph).static_order()) == set(FILES)


def test_the_engine_and_the_game_do_not_know_each_other():
    for module in FILES:
        used = set(map(part, imports(module)))
        if part(module) == "deploy":
            assert not used & {*GAME, "life"}, module
        if part(module) in GAME:
            assert not used & {"deploy", "life"}, module
        assert "cli" not in used or part(module) in ("cli", "__main__"), module


def test_the_engine_never_speaks_of_life():
    for file in (ROOT / "lifekit" / "deploy").rglob("*.[ps][yq]*"):
        if file.suffix != ".pyc":
            words = r"(?i)\b(cells|dxdy|lastgen|nextgen|colony|generations?|board)\b"
            assert not re.search(words, file.read_text(encoding="utf-8")), file
