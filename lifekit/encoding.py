"""From a file's bytes to its text."""

import chardet

# A line or two of text says too little to choose among the old code pages.
_UNICODE = [
    "utf-8",
    "utf-8-sig",
    *(f"utf-{n}{end}" for n in (16, 32) for end in ("", "-le", "-be")),
]
CODE_PAGE = "Windows-1252"


def encoding_of(data: bytes) -> str:
    candidates = ["ascii", *_UNICODE, CODE_PAGE]
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=candidates)
    return guess["encoding"] or "utf-8"


def decode(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace")
