import logging
import sys

import pytest

from tests.support.sandbox import Sandbox, finish, spawn


class Folder:
    """A user's project, and the commands that they type in it."""

    def __init__(self, path, lifekit):
        self.path, self.run = path, lifekit

    def ok(self, *arguments, on=None):
        outcome = self.run(*arguments, on=on)
        assert outcome.status == 0, outcome.out + outcome.err
        return outcome.out + outcome.err

    def refused(self, *arguments, on=None, status=2):
        outcome = self.run(*arguments, on=on)
        assert outcome.status == status, outcome.out + outcome.err
        return outcome.out + outcome.err

    def file(self, name):
        return self.path / "procedures" / f"{name}.sql"

    def write(self, **files):
        """None deletes a file."""
        for name, text in files.items():
            if text is None:
                self.file(name).unlink()
            else:
                self.file(name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def edit(self, name, old, new):
        text = self.file(name).read_text(encoding="utf-8")
        assert old in text, text
        self.write(**{name: text.replace(old, new)})

    def release(self, sandbox=None, **files):
        """Write files, freeze them, and deploy if there is somewhere to."""
        self.write(**files)
        assert "Wrote" in self.ok("revision", "-m", "An edit")
        return self.ok("upgrade", on=sandbox) if sandbox else None

    def freeze(self, revision, *options, **files):
        """Gives the revision's Python file."""
        self.write(**files)
        self.ok("revision", "--rev-id", revision, *options)
        return next(self.path.rglob(f"{revision}_*.py"))

    def steps(self, revision, **phases):
        """Freeze a revision with a file of steps for each of before, after and undo."""
        options = []
        for phase, text in phases.items():
            (file := self.path / f"{phase}.sql").write_bytes(
                text if isinstance(text, bytes) else text.encode()
            )
            options += [f"--{phase.replace('_', '-')}", file]
        return self.freeze(revision, *options)

    def frozen_step(self, revision, phase):
        return next(self.path.glob(f"*/sql/{revision}/{phase}/*.sql"))

    def run_first(self, revision_file, *lines):
        """Put Python of one's own at the start of a revision's upgrade()."""
        head = "def upgrade() -> None:\n"
        body = "".join(f"    {line}\n" for line in ("from alembic import op", *lines))
        revision_file.write_text(revision_file.read_text().replace(head, head + body))

    def configure(self, text):
        with (self.path / "pyproject.toml").open("a") as stream:
            stream.write(f"\n{text}\n")

    def alembic(self, *arguments):
        return finish(spawn(sys.executable, "-m", "alembic", *arguments, cwd=self.path))


@pytest.fixture(autouse=True)
def logging_as_it_was():
    """The stock env.py sets up logging for the whole process."""
    root, handlers = logging.getLogger(), logging.getLogger().handlers[:]
    yield
    root.handlers[:] = handlers


@pytest.fixture
def folder(tmp_path, monkeypatch, lifekit):
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    return Folder(tmp_path / "shop", lifekit)


@pytest.fixture
def project(folder):
    folder.ok("init")
    return folder


@pytest.fixture
def other(server_url):
    with Sandbox(server_url) as sandbox:
        yield sandbox


def refusal_of_r2(project, how, sandbox, url):
    """Go from r1 to r2 as that account, "live" or by "script". Returns the error, or ""."""
    if how == "live":
        outcome = project.run("upgrade", "r2", on=url)
        return outcome.err if outcome.status else ""
    script = project.run("upgrade", "r1:r2", "--sql").out
    done = sandbox.attempt("mysql", "--comments", stdin=script, url=url)
    return done.stderr.decode() if done.returncode else ""
