"""What can go wrong in a run, and the one gate that decides whether the run may go on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

from lifekit.deploy.settings import Settings, flag
from lifekit.errors import DeployError
from lifekit.sql.step_file import ALLOW_LOSS
from lifekit.text import some


class Risk(StrEnum):
    """A kind of hazard. `_RULES` says what the gate does about each."""

    HOTFIX = auto()
    UNREADABLE = auto()
    TABLE_DIFFERS = auto()
    DATA_LOSS = auto()
    TABLE_DROP = auto()
    GRANTS_LOST = auto()
    UNSEEN_REFERENCES = auto()  # to a row, from other databases
    UNSEEN_HOLDERS = auto()  # of a role
    BROKEN_CALLERS = auto()
    BROKEN_OBJECT = auto()
    BROKEN_MEANWHILE = auto()
    BLOCKING = auto()
    WOULD_FAIL = auto()
    ADOPTED_DROP = auto()
    OTHER_ENVIRONMENT = auto()

    SERVER = auto()
    PRIVILEGES = auto()
    CONNECTIONS = auto()
    DEFINER = auto()
    NO_GRANTEE = auto()
    UNFIT_TABLE = auto()  # for its rows or its grants
    ROW_IN_USE = auto()
    HIDDEN_GRANTS = auto()
    OTHER_GRANTEE = auto()
    BINARY_LOG = auto()
    SYNTAX = auto()
    NAME_TAKEN = auto()
    CONTEXT_CHANGE = auto()
    COLUMN_GRANTS = auto()
    OTHER_DATABASE = auto()
    HISTORY = auto()
    INVALID_STEP = auto()
    HALF_DONE = auto()
    NOT_APPROVED = auto()
    NO_PLAN = auto()  # planning itself met an error

    MIXED_VERSIONS = auto()
    UNTRIED = auto()
    TABLE_LOCK = auto()
    GRANT_GAP = auto()
    COLLATION_CHANGE = auto()
    GRANTS_UNSAVED = auto()
    GRANTS_RETURN = auto()
    LEFT_OUT = auto()
    MISPLACED = auto()
    EARLIER_RUN = auto()


class _Rule(NamedTuple):
    consent: str | None = None  # the setting that lifts the refusal
    refuses: bool = True
    warns: bool = False  # when it does not refuse, or has been lifted
    # With a heading, all hazards of the kind share one message.
    heading: str | None = None
    advice: str = ""  # ends a refusal
    most_shown: int | None = None


_WARNING = _Rule(refuses=False, warns=True)
_UNSEEN = _Rule(advice="\n{outcome} If you know that there is none, add {flag}.", most_shown=1)
_RULES = {
    Risk.HOTFIX: _Rule(
        "overwrite",
        heading="The live {places} differs from every revision, and deploying would destroy that. "
        "{outcome}",
        advice=" Or go on with {flag}, and `lifekit log` keeps the text.",
        most_shown=10,
    ),
    Risk.UNREADABLE: _Rule("overwrite", most_shown=1),
    Risk.TABLE_DIFFERS: _Rule("overwrite", advice=" Or take it as it is with {flag}."),
    Risk.DATA_LOSS: _Rule(
        "drop_tables",
        heading="",
        advice=f"\nIf that is meant, write `-- lifekit: {ALLOW_LOSS}` on the line above each "
        f"statement, or `# lifekit: {ALLOW_LOSS}` above an op call. Or allow all with {{flag}}.",
    ),
    Risk.TABLE_DROP: _Rule("drop_tables", advice=" Back them up, then run it with {flag}."),
    Risk.UNSEEN_REFERENCES: _UNSEEN._replace(consent="drop_tables"),
    Risk.UNSEEN_HOLDERS: _UNSEEN._replace(consent="lose_grants"),
    Risk.GRANTS_LOST: _Rule(
        "lose_grants", warns=True, advice="\nTo go on without them, add {flag}.", most_shown=1
    ),
    Risk.BROKEN_CALLERS: _Rule(
        "break_callers",
        warns=True,
        advice=" {outcome} Change those in the same release, or go on with {flag}.",
    ),
    Risk.BROKEN_OBJECT: _Rule(
        "break_callers",
        warns=True,
        heading="This release would leave {places} broken:",
        advice=" {outcome} Or go on with {flag}.",
        most_shown=20,
    ),
    Risk.BROKEN_MEANWHILE: _Rule(
        "break_callers",
        warns=True,
        heading="For a part of this release, {places} would be broken:",
        advice=" {outcome} Or go on with {flag}.",
        most_shown=20,
    ),
    # A comment above the statement lifts these two.
    Risk.BLOCKING: _Rule(
        heading="",
        advice="\n{outcome} If that is meant, add ALGORITHM=COPY to the statement, or write "
        "`-- lifekit: allow blocking` on the line above it (`# lifekit:` above an op call).",
    ),
    Risk.WOULD_FAIL: _Rule(
        advice="\n{outcome} Correct the statement, in the frozen file too. If it would work on the "
        "real tables, write `-- lifekit: allow untried` on the line above it.",
        most_shown=1,
    ),
    Risk.ADOPTED_DROP: _Rule("drop_adopted"),
    Risk.OTHER_ENVIRONMENT: _Rule("relabel"),
    # No consent lifts these.
    Risk.SERVER: _Rule(),
    Risk.PRIVILEGES: _Rule(most_shown=3),
    Risk.CONNECTIONS: _Rule(most_shown=1),
    Risk.DEFINER: _Rule(most_shown=1),
    Risk.NO_GRANTEE: _Rule(most_shown=1),
    Risk.UNFIT_TABLE: _Rule(advice=" {outcome}", most_shown=10),
    Risk.ROW_IN_USE: _Rule(advice=" {outcome}", most_shown=10),
    Risk.HIDDEN_GRANTS: _Rule(most_shown=1),
    Risk.OTHER_GRANTEE: _Rule(most_shown=10),
    Risk.BINARY_LOG: _Rule(most_shown=1),
    Risk.SYNTAX: _Rule(most_shown=10),
    Risk.NAME_TAKEN: _Rule(most_shown=1),
    Risk.CONTEXT_CHANGE: _Rule(),
    Risk.COLUMN_GRANTS: _Rule(most_shown=1),
    Risk.OTHER_DATABASE: _Rule(),
    Risk.HISTORY: _Rule(),
    Risk.INVALID_STEP: _Rule(),
    Risk.HALF_DONE: _Rule(),
    Risk.NOT_APPROVED: _Rule(),
    Risk.NO_PLAN: _Rule(),
    # These only warn.
    Risk.TABLE_LOCK: _WARNING._replace(heading="Changing {places} takes a table's lock."),
    Risk.COLLATION_CHANGE: _WARNING._replace(heading="Once created anew, {places}"),
    Risk.GRANTS_UNSAVED: _WARNING._replace(
        heading="This account may not see the grants on {places},"
    ),
    Risk.UNTRIED: _WARNING._replace(heading="Trying the release first could not judge:"),
    Risk.MIXED_VERSIONS: _WARNING,
    Risk.GRANT_GAP: _WARNING,
    Risk.GRANTS_RETURN: _WARNING,
    Risk.LEFT_OUT: _WARNING,
    Risk.MISPLACED: _WARNING,
    Risk.EARLIER_RUN: _WARNING,
}


class Probe(NamedTuple):
    """SQL by which a script finds out, when it runs, whether a hazard is real."""

    condition: str
    set_up: tuple[str, ...] = ()


@dataclass(frozen=True)
class Hazard:
    kind: Risk
    place: str  # an object, a revision, or a file and line
    consequence: str
    remedy: str = ""  # said once, however many hazards share it
    is_accepted: bool = False  # by a comment in the SQL
    own_consent: str | None = None  # a project's setting, in place of the kind's
    probe: Probe | None = None
    cause: BaseException | None = field(default=None, compare=False)

    @property
    def consent(self) -> str | None:
        """The setting that lifts it, if any does."""
        return self.own_consent or _RULES[self.kind].consent

    def is_lifted(self, settings: Settings) -> bool:
        return self.is_accepted or bool(self.consent and getattr(settings, self.consent))

    def summary(self) -> dict[str, object]:
        return {"kind": self.kind.value, "place": self.place, "consent": self.consent}


@dataclass(frozen=True)
class Verdict:
    refusals: tuple[DeployError, ...] = ()
    warnings: tuple[str, ...] = ()
    stops: tuple[Hazard, ...] = ()  # those that a script has to probe for

    def refuse(self) -> None:
        """Raise all refusals at once, since a flag that lifts one may lift another."""
        if len(self.refusals) > 1:
            raise DeployError("\n\n".join(map(str, self.refusals)))
        if self.refusals:
            raise self.refusals[0]


def gate(
    hazards: Iterable[Hazard], settings: Settings, outcome: str = "Nothing was changed."
) -> Verdict:
    """Decide about each hazard. `outcome` tells the user what a refusal leaves behind."""
    refusing, warning = defaultdict[Risk, list[Hazard]](list), defaultdict[Risk, list[Hazard]](list)
    stops = []
    for hazard in dict.fromkeys(hazards):
        rule, is_lifted = _RULES[hazard.kind], hazard.is_lifted(settings)
        if hazard.probe:
            stops += [] if is_lifted else [hazard]
        elif rule.refuses and not is_lifted:
            refusing[hazard.kind].append(hazard)
        elif rule.warns:
            warning[hazard.kind].append(hazard)
    refusals = (_refusal(group, outcome) for same in refusing.values() for group in _groups(same))
    warnings = (_warning(same) for same in warning.values())
    return Verdict(tuple(refusals), tuple(text for each in warnings for text in each), tuple(stops))


def caught(kind: Risk, place: object, check: Callable[[], object]) -> Iterator[Hazard]:
    """The hazard of a check that reports by raising DeployError, as a project's own rules do."""
    try:
        check()
    except DeployError as error:
        yield Hazard(kind, str(place), str(error), cause=error.__cause__)


def _groups(same: list[Hazard]) -> list[list[Hazard]]:
    """Hazards of one kind, by the message that they go into."""
    rule = _RULES[same[0].kind]
    return [[each] for each in same[: rule.most_shown]] if rule.heading is None else [same]


def _refusal(group: list[Hazard], outcome: str) -> DeployError:
    first, rule = group[0], _RULES[group[0].kind]
    blanks = {"places": _places(group), "outcome": outcome, "flag": flag(first.consent or "")}
    lines = [
        (rule.heading or "").format_map(blanks),
        *(each.consequence for each in group[: rule.most_shown]),
        " ".join(dict.fromkeys(each.remedy for each in group)),
    ]
    error = DeployError("\n".join(filter(None, lines)) + rule.advice.format_map(blanks))
    error.__cause__ = first.cause
    return error


def _warning(same: list[Hazard]) -> list[str]:
    heading = _RULES[same[0].kind].heading
    consequences = list(dict.fromkeys(each.consequence for each in same))
    if not heading:
        return consequences
    joint = "\n" if heading.endswith(":") else " "  # a list, or the rest of a sentence
    return [joint.join([heading.format(places=_places(same)), *consequences])]


def _places(hazards: list[Hazard]) -> str:
    return some(list(dict.fromkeys(each.place for each in hazards)))
