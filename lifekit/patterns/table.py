"""Tables of board coordinates, as spreadsheets and SQL clients save them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice

from lifekit.errors import PatternError
from lifekit.generation import Generation
from lifekit.patterns.pattern import INTEGER, Collector, refusal, top_down
from lifekit.text import excerpt

_SEPARATORS = "|\t;, "
_HEADER_WITHIN = 100  # non-empty lines
_BARS = str.maketrans("\u2502\u2503\u2551", "|||")
_DECORATION = re.compile(
    r"(?=.*?[-=\u2500-\u257f]{2})[-+=|: \u2500-\u257f]++"  # a border
    r"|\(?\d+ rows?\b.*|Empty set.*|Bye"  # a client's footer
    r"|(mysql|MariaDB \[.*\])>.*|#+( .*)?|-- .*",  # a prompt or a comment; #N/A is neither
    re.IGNORECASE,
)
_LOOKS_NUMERIC = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?|null|\\N", re.IGNORECASE)
_PLAIN_INTEGER = re.compile(INTEGER)
_SCIENTIFIC = re.compile(r"[-+]?[0-9](\.[0-9]{1,25})?[eE][-+]?[0-9]{1,2}")
# 3.0 is 3, and 1,000,000 is a million. But 1,000 and 1.000 depend on the writer's country.
_ZERO_FRACTION = re.compile(rf"({INTEGER})[.,](?!000$)0+")
_GROUPED = re.compile(
    r"[-+]?[0-9]{1,3}(?:(?:[ '\u202f][0-9]{3}){1,9}|([.,])[0-9]{3}(\1[0-9]{3}){1,9})"
)


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # "x", "y", "gen", and whatever else
    first_row: int  # an index into the lines


def opens_with_header(lines: list[str]) -> bool:
    """Return whether the first line names the columns x, y and at least one more.

    Such a file is a table, even if a value further down looks like another format's signature.
    """
    first = next(line for line in lines if line.strip())[:1000]
    return not first.lstrip().startswith(("#", "!")) and any(
        len(names := _names(_split(first, separator))) > 2 and {"x", "y"} <= set(names)
        for separator in ",;\t"
    )


def find_layout(lines: list[str]) -> Layout | None:
    """Find the separator and columns from the header, or else from the first row of numbers."""
    content = ((at, line) for at, line in enumerate(lines) if line.strip(_SEPARATORS))
    start = list(islice(content, _HEADER_WITHIN))
    start = [(at, line) for at, line in start if len(line) < csv.field_size_limit()]
    for at, line in start:
        for separator in _SEPARATORS:
            names = _names(_split(line.lstrip("#"), separator))
            if {"x", "y"} <= set(names) and (separator != " " or _are_known_columns(names)):
                if any(names.count(name) > 1 for name in ("x", "y", "gen")):
                    raise refusal(at + 1, "a column's name is used twice", "Keep one of each")
                return Layout(separator, names, at + 1)
    return _headerless_layout([(at, line) for at, line in start if not _is_decoration(line)])


def read(lines: list[str], layout: Layout, found: Collector, gen: int | None) -> None:
    names = layout.names
    x_at, y_at = names.index("x"), names.index("y")
    gen_at = names.index("gen") if "gen" in names else None
    if gen is not None and gen_at is None:
        raise PatternError("the table has no generation column. Leave out --gen.")

    wanted, seen = gen, False
    for number, fields in _rows(lines, layout):
        if gen_at is not None:
            generation = _integer(fields[gen_at], "generation", number)
            wanted = generation if wanted is None else wanted
            if generation != wanted and gen is None:
                cause = f"the table holds more than one generation: {wanted} and {generation}"
                raise refusal(number, cause, "Pick one with --gen (gen in Python)")
            if generation != wanted:
                continue
        seen = True
        x, y = (_integer(fields[at], "coordinate", number) for at in (x_at, y_at))
        found.add(x, y, number)
    if gen is not None and not seen:
        raise PatternError(f"the table has no row of generation {gen}. Pick another with --gen.")


def write(generation: Generation) -> Iterator[str]:
    yield "x,y\n"
    for x, y in top_down(generation.cells):
        yield f"{x},{y}\n"


def _headerless_layout(start: list[tuple[int, str]]) -> Layout | None:
    for place, (at, line) in enumerate(start):
        for separator in _SEPARATORS:
            fields = _split(line, separator)
            numeric = [bool(_LOOKS_NUMERIC.fullmatch(field)) for field in fields]
            if len(fields) < 2 or not (all if separator == " " else any)(numeric):
                continue
            if separator == " ":
                raise refusal(
                    at + 1,
                    "these bare numbers could have y pointing up or down",
                    "Add a first line: `x y` for board coordinates, or `#Life 1.06` for Golly's",
                )
            has_other_names = place and len(_split(start[place - 1][1], separator)) == len(fields)
            if len(fields) > 3 or has_other_names:
                cause = "the table does not say which columns are the coordinates"
                raise refusal(at + 1, cause, "Name them x and y in the line above")
            return Layout(separator, ["x", "y", "gen"][: len(fields)], at)
    return None


def _rows(lines: list[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Yield each data row's line number and fields, padded to the header's width."""
    width, separator = len(layout.names), layout.separator
    text = (_tidy(line, separator) for line in lines[layout.first_row :])
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    ended = layout.first_row
    try:
        for row in reader:
            number, fields = layout.first_row + reader.line_num, _trimmed(row)
            # A quoted value can span lines, so find a row's first line from the previous row.
            opening, ended = lines[ended], number
            if not fields or (_is_decoration(opening) and not _is_labelled_cell(fields, layout)):
                continue
            if not fields[-1][-1].isdigit() and _names(fields) == layout.names:
                continue  # the header again, as when two results are pasted together
            if len(fields) > width:
                cause = f"this row has {len(fields)} values for {width} columns"
                raise refusal(number, cause, "Write whole numbers, with no comma inside them")
            yield number, fields + [""] * (width - len(fields))
    except csv.Error:
        line = layout.first_row + reader.line_num
        raise refusal(
            line, "a quoted value never ends properly", "Mend its quotation marks"
        ) from None


def _tidy(line: str, separator: str) -> str:
    if separator == "|":
        return line.translate(_BARS).strip().removeprefix("|")
    if separator == " ":
        return " ".join(line.split())
    return re.sub(f'" +(?={separator}|$)', '"', line) if '" ' in line else line


def _split(line: str, separator: str) -> list[str]:
    text = [_tidy(line, separator)]
    return _trimmed(next(csv.reader(text, delimiter=separator, skipinitialspace=True)))


def _trimmed(row: list[str]) -> list[str]:
    fields = [field.strip() for field in row]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _names(fields: list[str]) -> list[str]:
    """Normalise column names, so that `X`, 'x' and cells.x all become x."""
    names = [field.lower().rpartition(".")[2].strip("`'[]* ") for field in fields]
    return ["gen" if name == "generation" else name for name in names]


def _are_known_columns(names: list[str]) -> bool:
    """Tell a space-separated header from a title that merely mentions x and y."""
    return set(names) <= {"x", "y", "gen", "id"}


def _is_decoration(line: str) -> bool:
    return len(line) < 1000 and bool(_DECORATION.fullmatch(line.strip()))


def _is_labelled_cell(fields: list[str], layout: Layout) -> bool:
    """Detect a data row whose first column is a label that looks like a comment or a footer."""
    columns = dict(zip(layout.names, fields, strict=False))
    return layout.names[0] not in ("x", "y", "gen") and any(
        _LOOKS_NUMERIC.fullmatch(columns.get(name, "").strip("='\"")) for name in ("x", "y")
    )


def _integer(field: str, what: str, line: int) -> int:
    if _PLAIN_INTEGER.fullmatch(field):
        return int(field)
    text = field.removeprefix("=").strip("'\"")  # how spreadsheets keep a number as text
    if match := _ZERO_FRACTION.fullmatch(text):
        return int(match[1])
    if _PLAIN_INTEGER.fullmatch(text) or _GROUPED.fullmatch(text):
        return int(re.sub(r"[^-0-9]", "", text))
    if _SCIENTIFIC.fullmatch(text):
        value = Decimal(text)
        shows_units = int(value.as_tuple().exponent) <= 0  # 1.23E+15 has lost its last digits
        if shows_units and abs(value) <= 2**53 and value == int(value):
            return int(value)
    if text.upper() in ("", "NULL", "\\N"):
        raise refusal(line, f"a {what} is NULL or missing", "Fill it in, or remove the row")
    if re.fullmatch(r"[-+]?[0-9]+", text):
        raise refusal(line, f"the {what} {excerpt(text)} is out of range", "Keep within BIGINT")
    problem = "is not a number"
    if _LOOKS_NUMERIC.fullmatch(text):
        problem = "is fractional, rounded or ambiguous"
    raise refusal(line, f"the {what} {excerpt(field)} {problem}", "Write it as a plain integer")
