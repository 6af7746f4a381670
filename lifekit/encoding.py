"""From a file's bytes to its text."""

CODE_PAGE = "Windows-1252"
# A line or two of text says too little to choose among the old code pages.
_CANDIDATES = frozenset(
    ["ascii", "utf-8", "utf-8-sig", "cp1252"]
    + [f"utf-{n}{end}" for n in (16, 32) for end in ("", "-le", "-be")]
)


def encoding_of(data: bytes) -> str:
    # This is `chardet.detect` without its guess at the language, which takes 0.1 s to load.
    # Imported late: most commands read only what lifekit wrote.
    from chardet import EncodingEra
    from chardet.pipeline.orchestrator import _run_pipeline_core as detect

    best, *_ = detect(data, EncodingEra.ALL, len(data) + 1, include_encodings=_CANDIDATES)
    return (best.encoding or "utf-8").replace("cp1252", CODE_PAGE)


def encoding_of_own(data: bytes) -> str:
    """lifekit writes UTF-8. Only a file of its own that someone saved again needs a guess."""
    is_as_written = b"\0" not in data and data.decode(errors="ignore").encode() == data
    return "utf-8" if is_as_written else encoding_of(data)


def decode(data: bytes) -> str:
    return data.decode(encoding_of(data), "replace")
