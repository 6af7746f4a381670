"""Change one object in a project's files, and leave the rest as its author wrote it."""

from contextlib import suppress
from pathlib import Path

from lifekit.errors import DeployError
from lifekit.files import write_whole
from lifekit.sql.definition import Definition, Key
from lifekit.sql.file_text import read_text
from lifekit.sql.lexer import spliced
from lifekit.sql.sources import definitions_in, read_definitions, script_for


def rewrite(file: Path, changes: dict[Key, Definition | None]) -> None:
    """Replace objects in a file. None removes an object, and a file left empty is deleted."""
    old = read_definitions(file)
    new = [each for definition in old if (each := changes.get(definition.key, definition))]
    if not new:
        file.unlink()
        return
    text = _edited(file, old, changes)
    with suppress(DeployError):
        if definitions_in(text, file) == new:
            write_whole(file, [text.encode()])
            return
    # The new text needs other SET lines or another delimiter.
    reset = "SET NAMES DEFAULT, sql_mode = DEFAULT, time_zone = DEFAULT;\n"
    write_whole(file, [f"\n{reset}".join(map(script_for, new)).encode()])


def _edited(file: Path, old: list[Definition], changes: dict[Key, Definition | None]) -> str:
    places = {each.place: changes[each.key] for each in old if each.place and each.key in changes}
    edits = ((at.start, at.end, new.statement() if new else "") for at, new in places.items())
    return spliced(read_text(file), edits)
