"""Write a file atomically, so that a failure or a signal leaves the old one intact."""

import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lifekit.errors import InvalidInputError


def write_whole(path: Path, chunks: Iterable[bytes]) -> None:
    try:
        if path.exists() and not path.is_file():  # a pipe or device cannot be renamed over
            with path.open("wb") as stream:
                stream.writelines(chunks)
            return
        with suppress(FileNotFoundError):
            path.stat()  # raises for a symlink loop, which resolve() misses on some Pythons
        real = path.resolve()
        draft = real.with_name(f".lifekit-{secrets.token_hex(4)}.part")
        try:
            with draft.open("xb") as stream:
                stream.writelines(chunks)
                stream.flush()
                os.fsync(stream.fileno())
            if real.exists():
                shutil.copymode(real, draft)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInputError(
            f"Cannot write {path}: {error.strerror}. Mend that, or name another file."
        ) from error
