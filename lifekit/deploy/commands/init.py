"""Start a project in a folder, or join the Alembic project that is there."""

import ast
import json
import os
import tomllib
from contextlib import suppress
from pathlib import Path

from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from lifekit.deploy.config import CONFIG, read_config, text_of
from lifekit.deploy.project import Project
from lifekit.deploy.revisions.freezing import mark_as_generated
from lifekit.errors import DeployError
from lifekit.packaged import MIGRATIONS
from lifekit.text import decode

HOOK_LINE = "import lifekit.deploy.hook  # noqa: F401"
_ENV = "from lifekit.deploy import environment\n\nenvironment.run(__file__)\n"


def init(root: Path, migrations: str = "migrations") -> list[str]:
    """Set a project up, and return a line for each change: none if it is set up already."""
    tools = read_config(root / CONFIG).get("tool", {})
    options = tools.get("lifekit") if isinstance(tools, dict) else None
    if isinstance(options, dict) and "alembic" not in options:
        if not (root / str(options.get("migrations", "migrations"))).is_dir():
            raise DeployError(
                f"{root / CONFIG} has settings for lifekit, and their folder of migrations is "
                "missing. Restore it. Or remove those settings, run this again, and put them back."
            )
        return []
    if options is None:
        _refuse_unless_extensible(root / CONFIG)
    folder, ini = root / migrations, root / (options or {}).get("alembic", "alembic.ini")
    if not ini.exists() and (folder / "alembic.ini").exists():
        ini = folder / "alembic.ini"  # where Flask-Migrate keeps it
    if ini.exists() or "alembic" in tools:
        ini = ini if ini.suffix == ".ini" else root / "alembic.ini"
        return _join(root, ini, is_configured=options is not None)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DeployError(f"{folder} is in use. Name another folder with --migrations.")
    tables = _table("tool.lifekit", migrations=migrations, procedures="procedures")
    location = f"%(here)s/{migrations.replace('%', '%%')}"
    tables += "\n" + _table("tool.alembic", script_location=location)
    _keep(folder / "versions")
    (folder / "env.py").write_bytes(_ENV.encode())
    (folder / "script.py.mako").write_bytes((MIGRATIONS / "script.py.mako").read_bytes())
    return [
        *_keep(root / "procedures"),
        f"Created {migrations}/",
        *mark_as_generated(root, folder / "sql"),
        _append(root, tables),
    ]


def set_option(project: Project, name: str, value: str) -> str:
    """Add a key right under [tool.lifekit], and return a line that says so."""
    file, line = project.root / CONFIG, _pair(name, value)
    lines = text_of(file).splitlines(keepends=True)
    at = next((at for at, each in enumerate(lines, 1) if _is_our_heading(each)), None)
    edited = "".join([*lines[:at], f"{line}\n", *lines[at:]]) if at else ""
    if (
        not at
        or name in read_config(file)["tool"]["lifekit"]
        or _options(edited).get(name) != value
    ):
        raise DeployError(f"Set {line} under [tool.lifekit] in {file}, and run this again.")
    _insert(file, sum(map(len, lines[:at])), f"{line}\n")
    return f"Added {line} to {CONFIG}"


def refuse_many_databases(migrations: Path) -> None:
    """Refuse Alembic's multidb template, whose revisions would leave lifekit's operations out."""
    template = migrations / "script.py.mako"
    if template.is_file() and b"engine_name" in template.read_bytes():
        raise DeployError(
            f"{migrations} migrates several databases, as Alembic's multidb template does, and a "
            "lifekit project has one. Run `lifekit init` in an empty folder for each database."
        )


def _join(root: Path, ini: Path, *, is_configured: bool) -> list[str]:
    """Add lifekit to an existing Alembic project, and return a line for each change."""
    config = Config(ini, toml_file=root / CONFIG if (root / CONFIG).exists() else None)
    if ini.parent != root and not config.get_alembic_option("script_location"):
        config.set_main_option("script_location", "%(here)s")
    try:
        folder = root / ScriptDirectory.from_config(config).dir
    except CommandError as error:
        raise DeployError(f"Cannot join this Alembic project: {error} Mend that first.") from None
    refuse_many_databases(folder)
    env_file = folder / "env.py"
    source = env_file.read_bytes()
    if b"environment.run(" in source and b"lifekit" in source:
        raise DeployError("This is a checkout of lifekit. Start your project in another folder.")
    relative = Path(os.path.relpath(folder, root)).as_posix()
    changed = [*_keep(root / "procedures"), *mark_as_generated(root, folder / "sql")]
    if b"lifekit.deploy.hook" not in source:
        number = _line_after_imports(source, env_file)
        lines = source.splitlines(keepends=True)
        ending = b"\r\n" if b"\r\n" in source else b"\n"
        lines.insert(number, HOOK_LINE.encode() + ending)
        env_file.write_bytes(b"".join(lines))
        changed.append(f"Added line {number + 1} to {relative}/env.py: {HOOK_LINE}")
    if not is_configured:
        alembic = ini.relative_to(root).as_posix() if ini.exists() else CONFIG
        table = _table(
            "tool.lifekit", alembic=alembic, migrations=relative, procedures="procedures"
        )
        changed.append(_append(root, table))
    return changed


def _line_after_imports(source: bytes, file: Path) -> int:
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise DeployError(f"Cannot read {file}: {error}. Correct it first.") from None
    number = 0
    for statement in statements:
        is_docstring = isinstance(statement, ast.Expr) and statement is statements[0]
        if not (is_docstring or isinstance(statement, ast.Import | ast.ImportFrom)):
            break
        number = statement.end_lineno or number
    return number


def _keep(folder: Path) -> list[str]:
    """Create a missing folder with a .gitkeep, since git holds no empty folder."""
    if folder.exists():
        return []
    folder.mkdir(parents=True)
    (folder / ".gitkeep").touch()
    return [f"Created {folder.name}/"]


def _append(root: Path, tables: str) -> str:
    file = root / CONFIG
    file.touch()
    old = text_of(file)
    gap = "" if not old else "\n" if old.endswith("\n") else "\n\n"
    _insert(file, len(old), gap + tables)
    return f"Added [tool.lifekit] to {CONFIG}" if old else f"Created {CONFIG}"


def _insert(file: Path, position: int, lines: str) -> None:
    """Add lines in the file's own encoding and line ends, and change none of its other bytes."""
    data = file.read_bytes()
    text, encoding = decode(data)
    at = len(data) - len(text[position:].encode(encoding))  # from the end, past a byte order mark
    lines = lines.replace("\n", "\r\n") if "\r\n" in text else lines
    file.write_bytes(data[:at] + lines.encode(encoding, "backslashreplace") + data[at:])


def _options(text: str) -> dict[str, object]:
    """What TOML makes of an edited file's [tool.lifekit]. Nothing, if the edit has broken it."""
    with suppress(tomllib.TOMLDecodeError):
        return dict(tomllib.loads(text)["tool"]["lifekit"])
    return {}


def _refuse_unless_extensible(file: Path) -> None:
    if file.exists() and not _options(f"{text_of(file)}\n{_table('tool.lifekit', key='')}"):
        raise DeployError(
            f"{file} sets `tool` as a value, so [tool.lifekit] cannot be added. Write its entries "
            "as tables, such as [tool.name], and run this again."
        )


def _is_our_heading(line: str) -> bool:
    if line.lstrip().startswith("[") and line.endswith("\n"):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads(line) == {"tool": {"lifekit": {}}}
    return False


def _table(heading: str, **values: str) -> str:
    return f"[{heading}]\n" + "".join(f"{_pair(*each)}\n" for each in values.items())


def _pair(name: str, value: str) -> str:
    """JSON's strings are TOML's too, as long as no emoji is escaped as a surrogate pair."""
    return f"{name} = {json.dumps(value, ensure_ascii=False)}"
