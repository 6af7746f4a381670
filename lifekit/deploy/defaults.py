"""Which project an entry point means when it is not given one."""

import os
from pathlib import Path

from lifekit.deploy.project import Project, find, lacks_configuration


def built_in(migrations: Path | None = None) -> Project:
    """The board's project."""
    from lifekit import life  # loaded late: deploying someone's routines needs no game

    return life.project(migrations)


def at_migrations(migrations: Path) -> Project:
    """The project that a folder of migrations belongs to."""
    project = find(migrations)
    if project and project.migrations.resolve() == migrations.resolve():
        return project
    _refuse_stray(migrations / "env.py")
    return built_in(migrations)


def at_folder(folder: Path) -> Project:
    """The project in or above a folder, and anywhere else the board."""
    if project := find(folder):
        return project
    for env_file in (folder / "env.py", *folder.glob("*/env.py")):
        _refuse_stray(env_file)
    return built_in()


def _refuse_stray(env_file: Path) -> None:
    """Refuse a user's env.py that has no pyproject.toml, instead of taking it for the board's."""
    source = env_file.read_bytes() if os.access(env_file, os.R_OK) else b""
    if b"environment.run(__file__)" in source or b"lifekit.deploy.hook" in source:
        raise lacks_configuration(env_file.parent)
