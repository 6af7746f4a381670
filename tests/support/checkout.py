import shutil
import sys

import pytest
from alembic import command
from alembic.config import Config

from lifekit.deploy import runner
from lifekit.deploy.settings import Settings
from tests.support.sandbox import ROOT, as_text, finish, spawn


class Checkout:
    """A copy of the project, in which a DBA edits routines."""

    def __init__(self, folder):
        self.folder = folder
        self.migrations = folder / "migrations"
        for name in ("migrations", "procedures"):
            shutil.copytree(ROOT / name, folder / name)
        shutil.copy(ROOT / "pyproject.toml", folder)

    def write(self, name, text):
        data = text if isinstance(text, bytes) else text.encode()
        (self.folder / "procedures" / f"{name}.sql").write_bytes(data)

    def alembic(self, url, *arguments):
        """The real command."""
        target = ["-x", f"url={as_text(url)}"] if url else []
        return finish(spawn(sys.executable, "-m", "alembic", *target, *arguments, cwd=self.folder))

    def release(self, sandbox, revision, **files):
        """Edit files and freeze them, in this process, which is quicker."""
        self.upgrade(sandbox.url)
        for name, text in files.items():
            self.write(name, text)
        config = Config(attributes={"settings": Settings(sandbox.url)})
        config.set_main_option("script_location", str(self.migrations))
        command.revision(config, revision, autogenerate=True, rev_id=revision)

    def upgrade(self, url, **settings):
        runner.upgrade(Settings(url, **settings), "head", self.migrations)

    def downgrade(self, url, revision="-1"):
        runner.downgrade(Settings(url), revision, self.migrations)


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")
