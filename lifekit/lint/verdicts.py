"""What lint can say of a fragment, and the name of each rule."""

from dataclasses import dataclass
from enum import Enum, auto

from lifekit.sql.blocks import Fragment

COLLATION_CLASHES = (1267, 1270, 1271)
# The errors that count as faults, by rule. Lint's placeholders can cause none of them.
_RULES = {
    "unknown-table": (1049, 1051, 1109, 1146),
    "unknown-column": (1054, 1247),
    "unknown-key": (1176,),
    "unknown-routine": (1305, 1630),
    "unknown-definer": (1449,),
    "ambiguous-name": (1052, 1060, 1066, 1110),
    "wrong-count": (1136, 1222, 1241, 1318, 1328, 1353, 1582, 1583),
    "grouping": (1055, 1111, 1140, 3065, 3579),
    "not-writable": (1093, 1288, 1471, 3105),
    "broken-view": (1356,),
    "required-column": (1364,),
    "reopened-table": (1137,),
    "out-argument": (1414,),
    "collation-clash": COLLATION_CLASHES,
}
# The SQLSTATE by which a handler may expect each.
_STATES = {
    "42S02": (1051, 1109, 1146),
    "42S22": (1054, 1247),
    "42S21": (1060,),
    "23000": (1052,),
    "22001": (1406,),
    "22003": (1264,),
    "21S01": (1136,),
    "21000": (1222, 1241),
    "42000": (1049, 1055, 1064, 1066, 1110, 1140, 1176, 1305, 1318, 1414, 1582, 1583, 1630),
}
FAULTS = {number: rule for rule, numbers in _RULES.items() for number in numbers}
# Those that a change to a table can cause.
TABLE_FAULTS = FAULTS.keys() - {
    1049,
    1305,
    1630,
    1449,
    1318,
    1582,
    1583,
    1137,
    1414,
    *COLLATION_CLASHES,
}
WARNING = 0  # in place of an error's number


class Doubt(Enum):
    """Why a fragment could not be judged."""

    UNCHECKED = auto()
    DENIED = auto()


@dataclass(frozen=True)
class Verdict:
    """A fault with the server's number for it, a warning, or a doubt."""

    fragment: Fragment
    message: str
    outcome: int | Doubt
    rule: str = ""  # where the number does not tell it
    subject: str = ""  # the name at fault, where the message does not quote it

    def unless_expected(self) -> "Verdict":
        """This verdict, or a doubt if the program has a handler for its error."""
        state = next((s for s, numbers in _STATES.items() if self.outcome in numbers), "HY000")
        is_fault = self.outcome != WARNING and not isinstance(self.outcome, Doubt)
        if is_fault and {str(self.outcome), state} & self.fragment.scope.expected_errors:
            return Verdict(self.fragment, "a handler expects its error", Doubt.UNCHECKED)
        return self
