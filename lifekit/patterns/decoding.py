"""Decompress and decode a pattern file into lines, within limits on its size."""

import gzip
import io
import re
import zlib
from typing import BinaryIO

from lifekit.errors import PatternError
from lifekit.text import decode

# A cell usually takes a few bytes. Gzip gets a tighter limit, as a tiny file can expand hugely.
_PLAIN_BYTES_PER_CELL = 100
_GZIP_BYTES_PER_CELL = 16
_ALWAYS_ALLOWED = 2**24
_SPARE_LINES = 2_000_000  # beyond one for each cell
_MAX_COMMENTS = 1_000_000
_CHUNK = 2**20
_GZIP_MAGIC = b"\x1f\x8b"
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
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > max_cells + _SPARE_LINES:
        raise _too_large(f"the file has more than {max_cells + _SPARE_LINES:,} lines")
    if text.count("\n#") + text.count("\n!") > _MAX_COMMENTS:
        raise PatternError(f"the file has more than {_MAX_COMMENTS:,} comment lines. Remove some.")
    return text.split("\n")


def _read_bounded(stream: BinaryIO, limit: int) -> bytes:
    chunks = [stream.read(_CHUNK)]
    if not chunks[0].startswith(_GZIP_MAGIC):
        _decode(chunks[0][:4096])  # refuse a video without reading all of it
    size = len(chunks[0])
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        if (size := size + len(chunk)) > limit:
            raise _too_large(f"the file is larger than {limit:,} bytes")
    return b"".join(chunks)


def _gunzip(data: bytes, limit: int) -> bytes:
    try:
        # Measure the size by a trial decompression, since the gzip trailer cannot be trusted.
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as packed:
            while packed.read(_CHUNK):
                if packed.tell() > limit:
                    raise _too_large(f"the gzip file expands to more than {limit:,} bytes")
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error):
        raise PatternError("the gzip file is damaged or cut short. Fetch it again.") from None


def _too_large(what: str) -> PatternError:
    return PatternError(
        f"{what}, too much for the limit on cells. "
        "Raise that with --max-cells (max_cells in Python)."
    )


def _decode(data: bytes) -> str:
    text, _ = decode(data)
    if "\0" in text:
        hint = "Unpack it or save it as CSV" if data.startswith(b"PK") else "Save it as UTF-8"
        raise PatternError(f"this is a binary file, or UTF-16 with no byte order mark. {hint}.")
    return text
