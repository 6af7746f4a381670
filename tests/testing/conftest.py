import pytest

from lifekit.workspace.throwaway import digest
from tests.support.sandbox import LIFEKIT, as_text, finish, spawn

TABLES = """
CREATE TABLE leases (id INT PRIMARY KEY AUTO_INCREMENT, rent DECIMAL(9, 2));
CREATE TABLE kinds (name VARCHAR(20) PRIMARY KEY, loud VARCHAR(20) AS (UPPER(name)));
CREATE TABLE trail (what TEXT, rent INT);
INSERT INTO kinds (name) VALUES ('flat'), ('big house');
"""
RENT = """CREATE PROCEDURE Rent(in_id INT)
BEGIN
    IF NOT EXISTS (SELECT 1 FROM leases WHERE id = in_id) THEN
        SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'No such lease';
    END IF;
    SELECT rent * 1.03 FROM leases WHERE id = in_id;
END"""


@pytest.fixture
def shop(project, empty):
    """A project with tables and one routine, and `test` in a process of its own."""
    project.steps("tables", before=TABLES)
    project.write(Rent=RENT)
    (project.path / "tests").mkdir()

    def test(*arguments, **files):
        for name, text in files.items():
            suffix = "py" if "def test" in text else "sql"
            (project.path / "tests" / f"test_{name}.{suffix}").write_text(text, encoding="utf-8")
        url = () if "--url" in arguments else ("--url", as_text(empty.url))
        command = [*LIFEKIT, "test", *url, *arguments]
        status, out, err = finish(spawn(*command, cwd=project.path))
        return status, out + err

    project.test = test
    yield project
    for (name,) in empty.sql("SHOW DATABASES LIKE %s", f"%{digest(project.path.resolve())}%"):
        empty.sql(f"DROP DATABASE {name}")
