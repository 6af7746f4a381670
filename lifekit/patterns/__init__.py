"""Read and write Life patterns. Nothing here touches a database."""

from lifekit.patterns.classics import CLASSICS, named, soup
from lifekit.patterns.pattern import MAX_CELLS, Pattern
from lifekit.patterns.reading import parse, read

__all__ = ["CLASSICS", "MAX_CELLS", "Pattern", "named", "parse", "read", "soup"]
