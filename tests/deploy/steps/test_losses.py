"""Nothing is destroyed unasked, and ordinary steps need no consent."""

import pytest

from tests.deploy.steps.conftest import contents
from tests.support.schemas import load

HELPER = """CREATE PROCEDURE change_books(how TEXT, name TEXT) BEGIN
    SET @s = CONCAT('ALTER TABLE books ', how, ' ', name); PREPARE s FROM @s; EXECUTE s;
END;
"""
LOSSES = {
    "DROP TABLE IF EXISTS never, books": "the rows of books",
    "/*!40000 TRUNCATE books */": "the rows of books",
    "DELETE b FROM books b": "the rows of books",
    "DELETE FROM books WHERE 1 = 1": "the rows of books",
    "ALTER TABLE loans DROP PARTITION past": "the rows of loans in past",
    "CREATE TABLE n (id INT PRIMARY KEY); ALTER TABLE loans EXCHANGE PARTITION past WITH TABLE n; DROP TABLE n": "the rows of loans in past",
    "CREATE TABLE n LIKE books; RENAME TABLE books TO old, n TO books; DROP TABLE old": "the rows of books",
    "ALTER TABLE books CHANGE title old TEXT; ALTER TABLE books DROP old": "the values of books.title",
    "ALTER TABLE books MODIFY price INT": "values of books.price that do not fit INT",
    "ALTER TABLE books MODIFY lent DATE": "values of books.lent that do not fit DATE",
    "ALTER TABLE books MODIFY title VARCHAR(30) AS (price) STORED": "the values of books.title",
    "ALTER IGNORE TABLE books ADD UNIQUE (price)": "the rows of books",
    "ALTER TABLE books NOWAIT DROP title": "the values of books.title",
    "ALTER TABLE books MODIFY shelf INT NOT NULL": "values of books.shelf that do not fit INT NOT NULL",
    "ALTER TABLE books ADD PRIMARY KEY (id, lent)": "values of books.lent that do not fit NOT NULL",
    "ALTER TABLE tally MODIFY id ENUM('0', '1', '2')": "values of tally.id",
    "CREATE PROCEDURE m() BEGIN UPDATE books SET shelf = 1; ALTER TABLE books DROP shelf; END; CALL m()": "the values of books.shelf",
    "CREATE TABLE n LIKE books; INSERT INTO n SELECT * FROM books; ALTER TABLE n DROP title": "the values of books.title",
    "ALTER TABLE books DISCARD TABLESPACE": "the rows of books",
    "SET @s = IF(1, 'ALTER TABLE books DROP title', 'DO 0'); PREPARE s FROM @s; EXECUTE s": "the values of books.title",
    f"{HELPER}CALL change_books('DROP COLUMN', 'title')": "the values of books.title",
    "DELIMITER //\nIF 1 THEN TRUNCATE books; END IF//": "the rows of books",
}
HARMLESS = """
ALTER TABLE books DROP shelf, MODIFY title VARCHAR(7), MODIFY price DECIMAL(12, 4), ALTER lent DROP DEFAULT;
DROP TABLE IF EXISTS remarks, never;
CREATE TABLE copy (id INT PRIMARY KEY) SELECT id, price FROM books;
DROP TABLE copy;
SET @t = 'loans'; SET @s = CONCAT('DELETE FROM ', @t, ' WHERE id = 5'); PREPARE s FROM @s; EXECUTE s;
CALL change_books('ADD', 'pages INT');
UPDATE books SET price = ROUND(price);
ALTER TABLE books MODIFY price INT;
"""


def test_every_loss_is_named_before_anything_changes(project, library):
    before = contents(library)
    project.steps("t1", before="DO 1")
    for text, lost in LOSSES.items():
        project.frozen_step("t1", "before").write_text(f"INSERT INTO loans VALUES (200);\n{text}")
        assert f"this would destroy {lost}" in project.refused("upgrade", on=library), text
        assert contents(library) == before, text


def test_ordinary_steps_need_no_consent(project, libraries):
    ours = libraries()
    project.steps("t1", before=HELPER + HARMLESS)
    project.ok("upgrade", on=ours)
    expected = load(libraries(), f"DELIMITER //\n{HELPER}//\nDELIMITER ;{HARMLESS}")
    assert contents(ours) == contents(expected)


@pytest.mark.parametrize(
    "text",
    [
        "UPDATE books SET price = 1.25; ALTER TABLE books MODIFY price DECIMAL(8, 1)",
        "SELECT REVERSE('skoob ETACNURT') INTO @s; PREPARE s FROM @s; EXECUTE s",
        "UPDATE books SET shelf = 1; ALTER TABLE books DROP shelf",
        "ALTER TABLE loans ADD n INT; UPDATE loans SET n = id; ALTER TABLE loans DROP n",
        "INSERT INTO loans VALUES (0); ALTER TABLE loans MODIFY id INT AUTO_INCREMENT",
        "CREATE TABLE n (id INT PRIMARY KEY) SELECT id FROM loans;\n-- lifekit: allow loss\nDROP TABLE loans; DROP TABLE n",
    ],
)
def test_it_looks_again_when_the_statements_turn_comes(project, library, text):
    project.steps("t1", before=text)
    assert "would destroy" in project.refused("upgrade", on=library)
    assert [len(row) for row in library.sql("SELECT * FROM books WHERE price <> 1.3")] == [5] * 3


def test_all_losses_are_listed_and_a_comment_allows_one(project, libraries):
    first, second = libraries(), libraries()
    project.steps("t1", before="DROP TABLE tally;\nDROP TABLE loans;", after="TRUNCATE books")
    shown = project.refused("upgrade", on=first)
    assert [f"the rows of {name}" in shown for name in ("tally", "loans", "books")] == [True] * 3
    project.ok("upgrade", "--drop-tables", on=first)

    for phase in ("before", "after"):
        frozen = project.frozen_step("t1", phase)
        frozen.write_text("-- lifekit: allow loss\n" + frozen.read_text())
    project.ok("check", on=first)
    shown = project.refused("upgrade", on=second)
    assert [f"the rows of {name}" in shown for name in ("tally", "loans", "books")] == [
        False,
        True,
        False,
    ]


def test_only_a_real_loss_needs_the_flag_and_a_hidden_one_is_stopped(project, shop):
    project.steps("t1", before="ALTER TABLE leases ADD n INT; CREATE TABLE e (n INT)")
    project.ok("upgrade", on=shop)
    project.steps(
        "t2", before="ALTER TABLE leases DROP n; DROP TABLE e; DROP TABLE IF EXISTS never"
    )
    project.ok("upgrade", on=shop)
    project.steps(
        "t3", before="SET @s = CONCAT('DROP', ' TABLE leases'); PREPARE s FROM @s; EXECUTE s"
    )
    assert "would destroy the rows of leases" in project.refused("upgrade", on=shop)
    assert shop.value("SELECT COUNT(*) FROM leases") == 2
