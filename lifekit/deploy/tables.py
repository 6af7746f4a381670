"""The rules for the built-in project's tables live with that project. This is their old address."""

from lifekit.moved import moved_to

__getattr__ = moved_to(
    "lifekit.life.tables", "NEIGHBOURS", "Shape", "SHAPES", "DELETE_STRAY_NEIGHBOURS", "adoption"
)
