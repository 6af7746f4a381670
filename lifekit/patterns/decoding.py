"""From a file's bytes to its lines, whatever saved it."""

import codecs
import gzip
import io
import re
import zlib
from typing import BinaryIO

from lifekit.errors import PatternError

# A few bytes a cell is usual. A compressed file gets less room, as it costs its sender nothing.
_PLAIN_BYTES_PER_CELL = 100
_GZIP_BYTES_PER_CELL = 16
_ALWAYS_ALLOWED = 2**24
_CHUNK = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_LOOKALIKES = str.maketrans({"\xa0": " ", "\u2212": "-", "\u2013": "-", "\ufeff": "", "\u200b": ""})


def read_lines(stream: BinaryIO, max_cells: int) -> list[str]:
    data = _read_bounded(stream, max(_ALWAYS_ALLOWED, _PLAIN_BYTES_PER_CELL * max_cells))
    if data.startswith(_GZIP_MAGIC):
        data = _gunzip(data, max(_ALWAYS_ALLOWED, _GZIP_BYTES_PER_CELL * max_cells))
    text = _decode(data).rstrip("\x1a")  # DOS ends a file with Ctrl-Z
    if not text.isascii():
        text = text.translate(_LOOKALIKES)
    if "```" in text:  # copied from a chat or a Markdown page
        text = re.sub(r"(?m)^```\w*", "", text)
    if not text.strip():
        raise PatternError("the file is empty. Give one that holds a pattern.")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _read_bounded(stream: BinaryIO, limit: int) -> bytes:
    chunks = [stream.read(_CHUNK)]
    if not chunks[0].startswith(_GZIP_MAGIC):
        _decode(chunks[0][:4096])  # refuse a video without reading all of it
    size = len(chunks[0])
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            raise _too_large("the file is larger than", limit)
    return b"".join(chunks)


def _gunzip(data: bytes, limit: int) -> bytes:
    try:
        # Measure it first, keeping nothing. The size in a gzip trailer cannot be trusted.
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
            while packed.read(_CHUNK):
                if packed.tell() > limit:
                    raise _too_large("the gzip file expands to more than", limit)
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error):
        raise PatternError("the gzip file is damaged or cut short. Fetch it again.") from None


def _too_large(what: str, limit: int) -> PatternError:
    return PatternError(
        f"{what} {limit:,} bytes, too much for the limit on cells. "
        "Raise that with --max-cells (max_cells in Python)."
    )


def _decode(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    if re.match(rb"([^\0]\0){2}", data):
        encoding = encoding or "utf-16-le"
    elif re.match(rb"(\0[^\0]){2}", data):
        encoding = encoding or "utf-16-be"
    try:
        text = data.decode(encoding or "utf-8-sig", "replace" if encoding else "strict")
    except UnicodeError:  # only comments and titles hold such bytes, so any old code page will do
        text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", "replace")
    if "\0" in text:
        hint = "Unpack it or save it as CSV" if data.startswith(b"PK") else "Give a pattern file"
        raise PatternError(f"this is a binary file, not a pattern. {hint}.")
    return text
