"""The three private parts of Alembic that lifekit cannot do without, each with its reason."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from typing import Any

from alembic.config import Config
from alembic.runtime.migration import MigrationContext, MigrationStep


def take_steps_from(
    migration: MigrationContext, steps: Callable[..., Iterator[MigrationStep]]
) -> None:
    """Alembic has no hook before a revision, but it asks this function for one at a time.

    The public option, `fn`, is read by `context.configure`, which a joined env.py has called.
    """
    migration._migrations_fn = steps  # type: ignore[assignment]


def ignore_autocommit_blocks(migration: MigrationContext) -> None:
    """lifekit's connection commits each statement anyway, and Alembic's block would end that."""
    vars(migration)["autocommit_block"] = nullcontext


def set_toml_options(config: Config, options: Mapping[str, Any]) -> None:
    """Alembic would read the file itself, and refuse one that begins with a byte order mark."""
    vars(config)["toml_alembic_config"] = options
