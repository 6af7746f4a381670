"""Follow parentheses through a sequence of tokens."""

from collections.abc import Collection, Iterable, Iterator, Sequence


def with_depth(words: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Each word, with the number of parentheses that are open before it."""
    depth = 0
    for word in words:
        yield word, depth
        depth += (word == "(") - (word == ")")


def outermost(words: Sequence[str], wanted: Collection[str], start: int = 0) -> int:
    """The index of the first wanted keyword that stands at the depth of `start`.

    Failing that, the index of the parenthesis that closes that depth, or else `len(words)`.
    """
    rest = map(words.__getitem__, range(start, len(words)))  # a slice would copy a long text
    for at, (word, depth) in enumerate(with_depth(rest), start):
        is_wanted = word in wanted and (not at or words[at - 1] not in ".@")
        if not depth and (is_wanted or word == ")"):
            return at
    return len(words)


def closing(words: Sequence[str], opening: int) -> int:
    """The index of the parenthesis that closes the one at `opening`, or else `len(words)`."""
    return outermost(words, (), opening + 1)
