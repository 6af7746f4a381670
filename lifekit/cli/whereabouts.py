"""Whether a command that serves the board was typed inside someone's project."""

from pathlib import Path

from lifekit.connection import Session


def is_in_a_project() -> bool:
    folders = (Path.cwd(), *Path.cwd().parents)
    if not any((folder / "pyproject.toml").is_file() for folder in folders):
        return False
    from lifekit.deploy.project import find  # loaded late: playing needs no engine

    return find(Path.cwd()) is not None


def holds_only_a_project(session: Session) -> bool:
    tables = {name for (name,) in session.rows("SHOW TABLES")}
    return "lk_objects" in tables and "lk_deployed" not in tables
