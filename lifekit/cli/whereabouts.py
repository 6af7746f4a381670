"""Whether a command that serves the board was typed inside someone's project."""

from pathlib import Path

from lifekit.db.connection import Session
from lifekit.errors import DeployError

_NAMES = " UNION ALL ".join(
    f"SELECT CONVERT({kind}_NAME USING utf8mb4) COLLATE utf8mb4_bin AS name "
    f"FROM information_schema.{kind}S WHERE {kind}_SCHEMA = DATABASE()"
    for kind in ("TABLE", "ROUTINE", "EVENT")
)
# A board that was built by hand has dxdy. A first run that was cut off may have only its log.
HAS_OBJECTS_AND_NO_BOARD = (
    "(SELECT SUM(name NOT IN ('alembic_version', 'cells')) > 0 "
    f"AND SUM(name REGEXP '^(dxdy$|lk_deployed$|lk_board_)') = 0 FROM ({_NAMES}) AS held)"
)


def is_in_a_project() -> bool:
    folders = (Path.cwd(), *Path.cwd().parents)
    if not any((folder / "pyproject.toml").is_file() for folder in folders):
        return False
    from lifekit.deploy.project import find  # loaded late: playing needs no engine

    return find(Path.cwd()) is not None


def refuse_to_add_the_board(session: Session) -> None:
    """Refuse a database that holds other things: the user is in the wrong folder."""
    if session.value(f"SELECT {HAS_OBJECTS_AND_NO_BOARD}"):
        raise DeployError(
            "You are outside any lifekit project, so this would add Conway's Life to a database "
            "that holds other things. Nothing was changed. Run it in your project's folder, or add "
            "--board if you do want the board here."
        )
