"""What Forecast and Fate say of a colony."""

from typing import NamedTuple


class Forecast(NamedTuple):
    """One row of the procedure of that name."""

    generation: int
    population: int


class Fate(NamedTuple):
    """`fate` is dies, still, oscillator, spaceship, settles or unknown."""

    fate: str
    after_steps: int | None
    period: int | None
    dx: int | None
    dy: int | None
    watched_steps: int | None  # for which the population of one that settles was seen to repeat
