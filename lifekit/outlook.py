"""The results of the procedures Forecast and Fate."""

from typing import NamedTuple


class Forecast(NamedTuple):
    """The population of one future generation."""

    generation: int
    population: int


class Fate(NamedTuple):
    """What a colony becomes. `fate` is dies, still, oscillator, spaceship, settles or unknown."""

    fate: str
    after_steps: int | None
    period: int | None
    dx: int | None
    dy: int | None
    watched_steps: int | None  # for "settles": how long the population was seen to repeat
