"""Decode text from outside, and make it safe to print."""

import codecs
import re

CODE_PAGE = "Windows-1252"

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_URL_REST = re.compile(r"(://[^:/\s]*+:)(\S*+)")
_QUERY_PASSWORD = re.compile(r"(?i)([?&]passw(?:or)?d\d?=)[^&\s]*")


def decode(data: bytes) -> tuple[str, str]:
    """Return the text and its encoding: by byte order mark, else UTF-8, else Windows-1252."""
    from bs4 import UnicodeDammit  # loaded late: most game commands read no file

    if data in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return "", "utf-8"  # bs4 takes an empty text for a failure, and logs that
    found = UnicodeDammit(data, user_encodings=["utf-8", CODE_PAGE, "latin-1"])
    return found.unicode_markup or "", found.original_encoding or "utf-8"


def printable(text: str) -> str:
    """Remove terminal control characters, and mask any password in a URL."""
    text = _CONTROLS.sub("", text)
    return _QUERY_PASSWORD.sub(r"\1***", _URL_REST.sub(_without_password, text))


def _without_password(url: re.Match[str]) -> str:
    _, at, host = url[2].rpartition("@")
    return f"{url[1]}***@{host}" if at else url[0]


def excerpt(value: object, width: int = 40) -> str:
    """Return a shortened, printable repr of a value, for an error message."""
    try:
        shown = printable(repr(value))  # mask passwords first: shortening may drop a URL's @
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return "a number of thousands of digits"
    return shown if len(shown) <= width else shown[: width - 3] + "..."


def some(names: list[str], most: int = 3) -> str:
    """List the first few names and count the rest, as in "a, b, c and 4 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
