"""From a file's bytes to its text."""

# A line or two of text says too little to choose among the old code pages.
_UNICODE = [
    "utf-8",
    "utf-8-sig",
    *(f"utf-{n}{end}" for n in (16, 32) for end in ("", "-le", "-be")),
]
CODE_PAGE = "Windows-1252"


def encoding_of(data: bytes) -> str:
    import chardet  # loaded late: most commands read only what lifekit wrote

    candidates = ["ascii", *_UNICODE, CODE_PAGE]
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=candidates)
    return guess["encoding"] or "utf-8"


def encoding_of_own(data: bytes) -> str:
    """lifekit writes UTF-8. Only a file of its own that someone saved again needs a guess."""
    is_as_written = b"\0" not in data and data.decode(errors="ignore").encode() == data
    return "utf-8" if is_as_written else encoding_of(data)


def decode(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace")
