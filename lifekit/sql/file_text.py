"""Decode the bytes of an SQL file."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lifekit.errors import DeployError
from lifekit.text import CODE_PAGE, decode

MAX_FILE_BYTES = 64 * 2**20
_DECLARATION = re.compile(
    rb"(?i)(?:\bSET\s++(?P<for_good>NAMES|CHARACTER\s++SET)\s++|\bcharacter_set_client\s*+=\s*+)"
    rb"['\"`]?(?P<name>@?\w++)"
)
# Python knows MySQL's other character sets by their names.
_CODECS = {
    **dict.fromkeys(["latin1", "utf8", "utf8mb3", "utf8mb4", "ascii", "binary"], CODE_PAGE),
    **{"koi8r": "koi8-r", "koi8u": "koi8-u", "latin7": "iso8859-13", "tis620": "tis-620"},
    **{"macce": "mac-latin2", "eucjpms": "euc-jp", "hp8": "hp-roman8"},
}


class FileText(NamedTuple):
    text: str
    recoded: tuple[range, ...] = ()  # the stretches whose bytes were not UTF-8
    is_guessed: bool = False  # some are in a code page that the file does not name


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb", buffering=0) as stream:
            if os.fstat(stream.fileno()).st_size <= MAX_FILE_BYTES:
                return stream.readall()
    except OSError as error:
        raise DeployError(f"Cannot read {path}: {error.strerror}. Restore the file.") from None
    raise DeployError(f"{path} is over {MAX_FILE_BYTES >> 20} MB. Split it, and leave out rows.")


def read_text(path: Path) -> str:
    """A file's text as the mysql client would send it: no byte order mark, no CRLF."""
    return decoded(read_bytes(path), path).text


def decoded(data: bytes, path: Path, *, is_frozen: bool = False) -> FileText:
    """A file's text with LF line ends. A frozen file keeps odd ones, which its hash includes."""
    is_cr_only = not is_frozen and data.count(b"\r") > 2 * data.count(b"\n")
    line_end = re.compile("\r\n" if is_frozen else "\r++\n?+" if is_cr_only else "(?<!\r)\r++\n")
    text, recoded, is_guessed = "", [], False
    try:
        for stretch, codec, is_declared in _stretches(data):
            start = len(text)
            text += line_end.sub(_as_line_feeds, stretch)
            if not codec.startswith("utf-8"):
                recoded.append(range(start, len(text)))
                is_guessed |= not is_declared
    except (UnicodeError, LookupError):
        text = "\0"
    if "\0" in text:
        raise DeployError(f"{path} is not text that can be read for sure. Save it as UTF-8.")
    return FileText(text, tuple(recoded), is_guessed)


def _as_line_feeds(ends: re.Match[str]) -> str:
    return "\n" if ends[0].endswith("\n") else "\n" * len(ends[0])


def _stretches(data: bytes) -> list[tuple[str, str, bool]]:
    """Each stretch's text, its codec, and whether that codec is certain.

    A dump may name another character set for each routine.
    """
    text, encoding = decode(data)
    if encoding.startswith("utf"):
        return [(text, encoding, True)]
    starts, lasting = {0: ""}, ""
    for found in _DECLARATION.finditer(data):
        name = found["name"].decode().lower()
        starts[found.end()] = lasting if name[0] == "@" else name.replace("default", "")
        lasting = starts[found.end()] if found["for_good"] else lasting
    stretches = []
    for (start, name), end in zip(starts.items(), [*list(starts)[1:], len(data)], strict=True):
        stretch = data[start:end]
        codec = _CODECS.get(name or "latin1", name)
        if name or stretch.isascii():
            with suppress(UnicodeError):  # a client that claims another set may still send UTF-8
                stretch.decode()
                codec = "utf-8"
        stretches.append((stretch.decode(codec), codec, codec != CODE_PAGE or name == "latin1"))
    return stretches
