"""A command's body is a job for one target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from lifekit.deploy.project import Project
from lifekit.deploy.settings import Settings


@dataclass(frozen=True)
class Outcome:
    summary: str  # for the table of many targets
    status: int = 0  # the exit status
    json: Mapping[str, Any] | None = None
    show: Callable[[], None] | None = field(default=None, compare=False)  # prints the result
    is_notable: bool = True  # among many targets, the summary does not say enough
    said: str = ""  # among many targets, all that the job printed


Job: TypeAlias = Callable[[Project, Settings], Outcome]  # it has to be picklable
