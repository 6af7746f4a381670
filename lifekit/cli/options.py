"""Options and argument types that several commands share."""

import re
from decimal import Decimal

import click

from lifekit.plane import BIGINT_MAX, BIGINT_MIN, Box
from lifekit.text import excerpt

# Lets -5 through as an argument, to be refused for what it is rather than as an unknown option.
TAKES_NUMBERS = {"ignore_unknown_options": True}


def inherit_url(
    context: click.Context, _option: click.Parameter, url: str | tuple[str, ...] | None
) -> str | None:
    """--url may stand before the command or after it."""
    before = context.find_root().params.get("url") if context.parent else None
    here = url if isinstance(url, tuple) else (url,)
    given: list[str] = [each for each in (before, *here) if each is not None]
    if len(set(given)) > 1:
        raise click.UsageError("--url is given twice, and differs. Keep one, or use --target.")
    return given[-1] if given else None


url_option = click.option(
    "--url",
    metavar="URL",
    multiple=True,
    callback=inherit_url,
    help="mysql://USER@HOST/DATABASE. Default: LIFEKIT_URL, else the local server.",
)
server_option = click.option(
    "--url",
    metavar="URL",
    multiple=True,
    callback=inherit_url,
    help="A server for a throwaway database. Default: the local one, never LIFEKIT_URL.",
)
env_option = click.option("--env", "environment", metavar="NAME", help="One of pyproject.toml.")
x_option = click.option(
    "-x", "x_arguments", metavar="NAME=VALUE", multiple=True, help="For env.py."
)
targets_option = click.option(
    "--target",
    "targets",
    metavar="URL",
    multiple=True,
    help="One of many. A * in its database's name matches those that exist.",
)
jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 64), default=4, metavar="N", help="Targets at a time: 4."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def parse_integer(text: str) -> int | None:
    """1000, 1_000, 1,000, 1e12 or 2^40, exactly. None for anything else."""
    text = text.strip().replace("_", "")
    if re.fullmatch(r"[-+]?\d{1,3}(,\d{3})+", text):
        text = text.replace(",", "")
    if power := re.fullmatch(r"(\d{1,20})(?:\^|\*\*)(\d{1,3})", text):
        return int(int(power[1]) ** int(power[2]))
    if re.fullmatch(r"[-+]?\d{1,99}(\.\d{1,99})?([eE]\+?\d{1,3})?", text):
        numerator, denominator = Decimal(text).as_integer_ratio()
        return numerator if denominator == 1 else None
    return None


class Integer(click.ParamType[int]):
    name = "integer"

    def __init__(self, least: int = BIGINT_MIN) -> None:
        self._least = least

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        number = parse_integer(str(value))
        if number is None:
            self.fail(f"{excerpt(value)} is not a whole number such as 100, 1e12 or 2^40.")
        if not self._least <= number <= BIGINT_MAX:
            self.fail(f"give a number from {self._least} to 2^63 - 1, the end of BIGINT.")
        return number


class Integers(click.ParamType[tuple[int, ...]]):
    """Comma-separated coordinates, as many as the name has parts."""

    def __init__(self, name: str) -> None:
        self.name = name

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[int, ...]:
        parts = str(value).split(",")
        if len(parts) != len(self.name.split(",")):
            self.fail(f"give it as {self.name}, not {excerpt(value)}.")
        return tuple(Integer().convert(part, param, ctx) for part in parts)


def _as_box(
    _context: click.Context, _option: click.Parameter, corners: tuple[int, ...] | None
) -> Box | None:
    return Box.around([(corners[0], corners[1]), (corners[2], corners[3])]) if corners else None


gen_option = click.option(
    "--gen", type=Integer(), metavar="G", help="A stored generation. Default: the last."
)
box_option = click.option(
    "--box",
    type=Integers("X1,Y1,X2,Y2"),
    callback=_as_box,
    help="Draw only what lies between two opposite corners.",
)
