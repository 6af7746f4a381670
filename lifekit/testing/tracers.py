"""Put tracers into a program: expressions that keep its stack, and may log its variables.

They run only when a test is repeated to explain it, so they never decide whether it passes.
"""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from lifekit.lint.placeholders import row_references
from lifekit.lint.program import Program
from lifekit.sql.blocks import DECLARE, HANDLER, STATEMENT, Node, Scope, walk
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import Edit, quote, scan, spliced, unquote
from lifekit.testing.sites import (
    Site,
    condition_site,
    conditions_of,
    head_site,
    reads_diagnostics,
    site_of,
)

RESULT = "lk_result"
VALUE_BYTES = 200
_FIRST_RUNS, _HEAD_BYTES, _TAIL_BYTES = 25, 250_000, 60_000
# @lk_stack lists the tracer at which each frame stands, with an h before a handler's frame.
# @lk_head logs each tracer's first runs, and @lk_tail the latest runs of all.
RESET = (
    "SET @lk_stack = _binary'', @lk_head = _binary'', @lk_tail = _binary'', "
    "@lk_steps = IFNULL(@lk_steps, 0) + 0, @lk_start = IFNULL(@lk_steps, 0) + 0"
)
READ = "SELECT @lk_stack, @lk_head, @lk_tail, @lk_start LIMIT 1"
_LOG = f"""
    + LENGTH(@lk_step := CAST(CONCAT_WS(' ', @lk_steps := @lk_steps + 1, {{number}},
        LENGTH(lk_callers){{values}}, ';') AS BINARY))
    + IF((@lk_runs{{number}} := GREATEST(IFNULL(@lk_runs{{number}}, 0) + 0, @lk_start) + 1)
        <= @lk_start + {_FIRST_RUNS} AND LENGTH(@lk_head) < {_HEAD_BYTES},
        LENGTH(@lk_head := CONCAT(@lk_head, @lk_step)), 0)
    + LENGTH(@lk_tail := RIGHT(CONCAT(@lk_tail, @lk_step), {_TAIL_BYTES}))
"""
_VALUE = f"""
    , IFNULL(CONCAT(HEX(LEFT(IF(CHARSET({{0}}) = 'binary', CAST({{0}} AS BINARY),
        CAST(CONVERT({{0}} USING utf8mb4) AS BINARY)), {VALUE_BYTES + 1})),
        ':', CRC32(CAST({{0}} AS BINARY))), '-')
"""
# After the frames of the error that it handles. The length tells recursive calls apart.
_IN_HANDLER = """CONCAT(lk_callers, SUBSTRING_INDEX(SUBSTRING(@lk_stack, LENGTH(lk_callers) + 1),
    CONCAT(' h{0}_', LENGTH(lk_callers), ' '), 1), ' h{0}_', LENGTH(lk_callers), ' {1}')"""


class Moment(Enum):
    ENTRY = auto()  # of a program
    STATEMENT = auto()  # just before it runs
    BLOCK_END = auto()
    EXIT = auto()  # from a program


class Tracer(NamedTuple):
    moment: Moment
    site: Site
    variables: Sequence[str]  # whose values it logs
    passed: Sequence[Site]  # the statements just before it, which can have no tracer


class Tracers:
    def __init__(self, *, logs_values: bool) -> None:
        self._logs_values = logs_values
        self.by_number: list[Tracer] = []

    def put_into(self, program: Program, *, keeps_warnings: bool) -> str:
        """The `rest` of a program's definition, with tracers.

        On MySQL a tracer clears the warnings. With `keeps_warnings` none runs after the last
        statement, so that the caller still gets that statement's.
        """
        self._program, self._edits = program, list[Edit]()
        self._spellings = _spellings(program)
        self._undeclared = list(dict.fromkeys(_undeclared_variables(program)))
        self._continues = any(n.kind == HANDLER and not n.exits for n in walk(program.nodes))
        self._may_clear_warnings = self._logs_values and not (
            keeps_warnings or any(map(reads_diagnostics, program.fragments))
        )
        self._passed: list[Site] = []  # for the next tracer
        self._handler: int | None = None  # the position of the one that is being traced
        body, head, kind = program.nodes[0], head_site(program), program.definition.kind
        entry = _statement(self._tracer(Moment.ENTRY, head, body.scope))
        opening = f"BEGIN DECLARE lk_callers BLOB DEFAULT @lk_stack; {entry}; "
        self._insert(body.first.start(), opening)
        self._trace_arm([body])
        # A procedure's frame is dropped by its caller's next tracer, so it needs no exit.
        shows_results = kind is Kind.PROCEDURE and self._logs_values and not keeps_warnings
        if kind is Kind.TRIGGER or shows_results:
            self._append(body, self._tracer(Moment.EXIT, head, body.scope))
        self._insert(body.last.end(), "; END")
        return spliced(program.definition.rest, self._edits)

    def _trace_arm(self, nodes: list[Node]) -> None:
        for node in nodes:
            site = site_of(self._program, node)
            if node.kind == HANDLER:
                self._trace_handler(node)
            elif node.kind == STATEMENT and reads_diagnostics(node.own[0]):
                self._passed.append(site)
            else:
                self._trace_statement(node, site)

    def _trace_handler(self, handler: Node) -> None:
        body, outer = handler.arms[0][0], self._handler
        self._handler = handler.first.start()
        self._passed = [site_of(self._program, handler)]
        self._insert(body.first.start(), "BEGIN ")
        self._trace_arm([body])
        self._insert(body.last.end(), "; END")
        self._handler, self._passed = outer, []

    def _trace_statement(self, node: Node, site: Site) -> None:
        start, word = node.first.start(), node.first[0].upper()

        def tracer(at: Site = site) -> str:
            return self._tracer(Moment.STATEMENT, at, node.scope)

        if node.kind == DECLARE:
            if node.variables and node.own:  # it has a DEFAULT
                self._insert(start, f"DECLARE lk_at{start} INT DEFAULT {tracer()}; ")
        elif conditions := conditions_of(node):
            for each in conditions:
                self._insert(
                    each.position(), f" {tracer(condition_site(self._program, each))} AND ("
                )
                self._insert(each.tokens[-1].end(), ") ")
        elif node.kind not in ("BEGIN", "LOOP"):
            if word not in ("LEAVE", "ITERATE") or self._may_clear_warnings:
                self._insert(start, f" {_statement(tracer())}; ")
            if (node.kind, word) == (STATEMENT, "RETURN"):
                self._trace_return(node, site)
        for arm in node.arms:
            self._trace_arm(arm)
            if node.kind != "BEGIN":
                self._passed = []  # the next tracer may be reached without them
        if node.kind == "BEGIN" and self._may_clear_warnings and node.arms[0]:
            last = node.arms[0][-1]
            if last.kind not in (DECLARE, HANDLER):
                self._append(last, self._tracer(Moment.BLOCK_END, site, last.scope))

    def _trace_return(self, node: Node, site: Site) -> None:
        """Compute the result first, so that the frame is still there if that fails."""
        # If the user's handler continues, it must do so after this whole block.
        passing_on = "DECLARE EXIT HANDLER FOR SQLEXCEPTION RESIGNAL; " * self._continues
        declared = f"DECLARE {RESULT} {self._program.definition.routine.returns}"
        opening = f"BEGIN {declared}; {passing_on}SET {RESULT} = "
        self._edits.append((node.first.start(), node.first.end(), opening))
        self._append(node, self._tracer(Moment.EXIT, site, node.scope, result=True))
        self._insert(node.last.end(), f"; RETURN {RESULT}; END")

    def _tracer(
        self,
        moment: Moment,
        site: Site,
        scope: Scope,
        *,
        result: bool = False,
    ) -> str:
        """An expression that is always true, and notes that the program has come here."""
        number = len(self.by_number)
        declared = [name for name in self._spellings if name in scope.variables - scope.rows]
        shown = [*map(self._spellings.__getitem__, declared), *self._undeclared]
        written = [*map(quote, declared), *self._undeclared, *[RESULT] * result]
        self.by_number.append(Tracer(moment, site, [*shown, *[RESULT] * result], self._passed))
        self._passed = []
        if moment is Moment.EXIT:
            stack = "lk_callers"
        elif moment is Moment.BLOCK_END:
            stack = "@lk_stack"
        elif self._handler is None:
            stack = f"CONCAT(lk_callers, ' {number}')"
        else:
            stack = _IN_HANDLER.format(self._handler, number)
        values = "".join(map(_VALUE.format, written))
        log = _LOG.format(number=number, values=values) if self._logs_values else ""
        return f"(LENGTH(@lk_stack := {stack}){log} IS NULL) IN (0, 1)"

    def _append(self, node: Node, tracer: str) -> None:
        self._insert(node.last.end(), f"; {_statement(tracer)}")

    def _insert(self, position: int, text: str) -> None:
        self._edits.append((position, position, text))


def _statement(tracer: str) -> str:
    return f"IF {tracer} THEN BEGIN END; END IF"  # a SET would change ROW_COUNT()


def _spellings(program: Program) -> dict[str, str]:
    """Each parameter and variable as it is declared, by its name in lower case."""
    definition = program.definition
    head = scan(definition.routine.parameters, program.sql_mode) if program.parameters else []
    written = {unquote(token[0]).lower(): unquote(token[0]) for token in reversed(head)}
    found = {each.name: written.get(each.name, each.name) for each in program.parameters}
    for node in walk(program.nodes):
        for name in (unquote(token[0]) for token in node.variables):
            found.setdefault(name.lower(), name)
    return found


def _undeclared_variables(program: Program) -> Iterator[str]:
    """The user variables that a program names, and in a trigger the NEW.x and OLD.x."""
    for fragment in program.fragments:
        words = ["", *fragment.words, "@"]
        for at in row_references(fragment) if program.definition.kind is Kind.TRIGGER else ():
            yield f"{unquote(words[at + 1])}.{fragment.tokens[at + 2][0]}"
        for at in range(len(fragment.words)):
            if words[at + 1] == "@" and "@" not in (words[at], words[at + 2]):
                yield f"@{fragment.tokens[at + 1][0]}"
