"""Refuse a step that would fail halfway, or not do what its author means."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from lifekit.errors import DeployError
from lifekit.sql.definition import Key
from lifekit.sql.file_text import decoded, read_bytes
from lifekit.sql.lexer import each_token, with_strings_as
from lifekit.sql.schemas import OWN
from lifekit.sql.statement import Effect, Statement
from lifekit.sql.step_file import ALLOW_LOSS, StepFile, as_text

_CLIENT_COMMANDS = {
    *("SOURCE", "SYSTEM", "EXIT", "QUIT", "CONNECT", "CHARSET", "TEE", "NOTEE", "PAGER", "NOPAGER"),
    *("WARNINGS", "NOWARNING", "STATUS", "PROMPT", "RESETCONNECTION", "GO", "EGO", "CLEAR", "USE"),
}
_NOT_RUN = {
    r"xa\b": "an XA transaction outlives its connection. Use START TRANSACTION",
    r"load\s++(data|xml)\s++(\w++\s++)?local\b": "a revision cannot carry that file. Use INSERT",
    r"flush\b[^;]*?\btables?\s++with\s++read\s++lock": "that would stop lifekit's own records",
}
_OF_THE_LAST = r"\b(row_count\s*+\(|diagnostics\b|warning_count\b|warnings$)"
_NAMES_ITS_BYTES = re.compile(rb"(?i)(?:SET\s++NAMES|character_set_client|_binary)\b")
_HIDES_A_QUOTE = re.compile(rb"(?i)\bSET\s++NAMES\W++(?:sjis|cp932|big5|gbk|gb18030)\b")
_WORD_WITH_ACCENTS = re.compile("(?<![\udc80-\udcff])[\udc80-\udcff]{1,3}(?![\udc80-\udcff])")


def to_freeze(path: Path) -> bytes:
    """The bytes to freeze for a step: its own, or UTF-8 if the mysql client could not read them."""
    data = read_bytes(path)
    has_mark = data.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"))
    is_wide = data[:200].count(b"\0") > len(data[:200]) // 3
    has_cr_alone = b"\r" in data and b"\n" not in data
    return decoded(data, path).text.encode() if has_mark or is_wide or has_cr_alone else data


def refuse_unnamed_code_page(file: StepFile, data: bytes) -> None:
    """Refuse bytes that are not UTF-8 and have no character set: they may be text or a BLOB."""
    if _HIDES_A_QUOTE.search(data) and re.search(rb"[\x81-\xfe][\\`]", data):
        raise DeployError(
            f"{file.path} is in a character set in which a byte of a letter can look like a "
            "backslash or quote. Save it as UTF-8, or dump it with --default-character-set=utf8mb4."
        )
    for statement in () if _NAMES_ITS_BYTES.search(data) else file:
        text = statement.data.decode(errors="surrogateescape")
        if _WORD_WITH_ACCENTS.search(text) and not re.search(r"[\0-\x08]|\\0", text):
            quoted = " ".join(token[0] for token in each_token(text, statement.sql_mode))
            if _WORD_WITH_ACCENTS.search(quoted):
                raise DeployError(
                    f"{file.path}, line {statement.line}: this is not UTF-8. If it is text, save "
                    "the file as UTF-8, or name its character set, as with SET NAMES latin1. If "
                    "the bytes are meant as they are, begin the file with SET NAMES utf8mb4."
                )


def faults(file: StepFile, managed: Collection[Key], own_names: Collection[str]) -> Iterator[str]:
    """A message for each reason to refuse a step.

    `managed` are the objects that the project's files define. `own_names` are the names that mean
    the project's own database.
    """
    if not (len(file) or file.reading.is_undo or file.has_down_half):
        yield f"{file.path} holds no statement. Leave that file out."
    for line, fault in sorted(_faults_by_line(file, managed, own_names)):
        yield f"{file.path}, line {line}: {fault}."


def fault_of_a_call(statement: Statement, *, shares_connection: bool) -> str | None:
    """Why a statement that a revision sends through Alembic's op is refused, if it is."""
    if ";" in statement.code and len(StepFile(Path(), text=as_text(statement.data))) > 1:
        return "this sends several statements at once. Give each a call of its own, or use a step"
    if statement.verb == "USE":
        return "USE would leave the target's database. Take it out, and write database.table"
    is_plain = statement.effect in (Effect.ROWS, Effect.READS)
    if shares_connection and is_plain and re.search(_OF_THE_LAST, statement.code):
        return "this asks about the statement before it, which may be lifekit's own. Use a step"
    return None


def _faults_by_line(
    file: StepFile, managed: Collection[Key], own_names: Collection[str]
) -> Iterator[tuple[int, str]]:
    for line in file.bad_directives:
        yield (
            line,
            (
                f"write `-- lifekit: {ALLOW_LOSS}` on a line of its own, above the statement. "
                "The same goes for `allow blocking` and `allow untried`"
            ),
        )
    for line, name in (each for each in file.databases_used if each[1] not in own_names):
        yield (
            line,
            f"USE {name} may leave the target's database. Take it out, and write {name}.table "
            f'where that is meant. If {name} is this project\'s own, map it to "{OWN}" under '
            "[tool.lifekit.schemas]",
        )
    opened = None
    for statement in file:
        yield from ((statement.line, fault) for fault in _faults_of(statement, managed))
        is_call = statement.verb in ("CALL", "EXECUTE")
        if is_call or statement.effect not in (Effect.ROWS, Effect.READS):
            opened = statement if statement.text.upper().startswith(("START TR", "BEGIN")) else None
    if opened and not opened.is_compound:
        yield opened.line, "this transaction never ends, so its work would be lost. Add COMMIT"


def _faults_of(statement: Statement, managed: Collection[Key]) -> Iterator[str]:
    if statement.verb in _CLIENT_COMMANDS or _has_backslash_command(statement):
        yield (
            f"{statement} holds a command of the mysql client, which is not SQL. Take it out, end "
            "each statement with its delimiter, and give each file as a step of its own"
        )
    for pattern, reason in _NOT_RUN.items() if statement.verb in ("XA", "LOAD", "FLUSH") else ():
        if re.match(pattern, statement.code):
            yield f"{statement} is not run in a step: {reason}"
    for kind, database, name in statement.objects if statement.verb != "DROP" else ():
        if (kind, name.lower()) in managed:
            yield (
                f"this defines the {kind.lower()} {database + '.' if database else ''}{name}, "
                "which a file in the project's procedures holds. Change it there, and take this "
                "out of the step"
            )


def _has_backslash_command(statement: Statement) -> bool:
    """Whether it holds a client command such as \\G. Only \\N, for NULL, is SQL."""
    if "\\" not in statement.text or "\\" not in statement.code:
        return False
    outside_quotes = with_strings_as("", statement.text, statement.sql_mode, marks="'\"`")
    return bool(re.search(r"\\(?!N)", outside_quotes)) and "javascript" not in statement.code
