"""Who may import whom. The contracts stand in pyproject.toml."""

import re
import sys
from graphlib import TopologicalSorter

import grimp

from tests.support.sandbox import ROOT, finish, spawn


def test_the_layers_hold():
    program = "from importlinter.cli import lint_imports_command as main; main()"
    status, out, _ = finish(spawn(sys.executable, "-c", program, "--no-cache", cwd=ROOT))
    assert status == 0, out


def test_no_import_goes_round_in_a_circle():
    graph = grimp.build_graph("lifekit", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert set(TopologicalSorter(imports).static_order()) == graph.modules


def test_the_engine_never_speaks_of_life_nor_imports_by_name():
    words = r"(?i)\b(cells|drop_cells|dxdy|lastgen|nextgen|colony|generations?|board|player|viewer|import_module)\b"
    folders = ("deploy/*", "lint", "sql", "workspace")
    for file in (f for x in folders for f in (ROOT / "lifekit").glob(f"{x}/**/*.[ps][yq]*")):
        if file.suffix != ".pyc":
            assert not re.search(words, file.read_text(encoding="utf-8")), file
