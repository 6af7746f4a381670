"""Put tracers into a program: expressions that keep its stack, and may log its variables.

They run only when a test is repeated to explain it, so they never decide whether it passes.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from lifekit.lint.program import Program
from lifekit.sql.blocks import DECLARE, HANDLER, STATEMENT, Node, walk
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import Edit, spliced
from lifekit.testing.sites import (
    Site,
    condition_site,
    conditions_of,
    head_site,
    reads_diagnostics,
    site_of,
)
from lifekit.testing.variables import Variable, Variables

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
_FLAG = ", CONCAT({0} IS NOT NULL, IFNULL({0} := NULL, ''))"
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
    variables: Sequence[Variable]  # whose values it logs
    flagged: Sequence[Site]  # its program's sites that can have no tracer, and set a flag instead


class Tracers:
    def __init__(self, *, logs_values: bool) -> None:
        self._logs_values = logs_values
        self.by_number: list[Tracer] = []

    def put_into(self, program: Program, *, keeps_warnings: bool) -> str:
        """The `rest` of a program's definition, with tracers.

        On MySQL a tracer clears the warnings. With `keeps_warnings` none runs after the last
        statement, so that the caller still gets that statement's.
        """
        self._program, self._edits, self._variables = program, list[Edit](), Variables(program)
        self._continues = any(n.kind == HANDLER and not n.exits for n in walk(program.nodes))
        self._may_clear_warnings = not (
            keeps_warnings or any(map(reads_diagnostics, program.fragments))
        )
        self._handler: int | None = None  # the position of the one that is being traced
        self._flags = {  # by position
            node.first.start(): (
                f"@lk_ran{len(self.by_number)}_{node.first.start()}",
                site_of(program, node),
            )
            for node in walk(program.nodes)
            if self._logs_values and (node.kind == HANDLER or self._must_keep_warnings(node))
        }
        body, head, kind = program.nodes[0], head_site(program), program.definition.kind
        entry = _statement(self._tracer(Moment.ENTRY, head, body))
        opening = f"BEGIN DECLARE lk_callers BLOB DEFAULT @lk_stack; {entry}; "
        self._insert(body.first.start(), opening)
        self._trace_arm([body])
        if kind is Kind.FUNCTION:  # to come here is an error
            line = program.line(body.last.start())
            end = head._replace(line=line, text="the function ends without RETURN")
            self._append(body, self._tracer(Moment.STATEMENT, end, body))
        elif kind is Kind.TRIGGER or not keeps_warnings:  # else the caller's next tracer does this
            self._append(body, self._tracer(Moment.EXIT, head, body))
        self._insert(body.last.end(), "; END")
        return spliced(program.definition.rest, self._edits)

    def _must_keep_warnings(self, node: Node) -> bool:
        if node.kind != STATEMENT:
            return False
        is_jump = node.own[0].words[0] in ("LEAVE", "ITERATE")
        return reads_diagnostics(node.own[0]) or (is_jump and not self._may_clear_warnings)

    def _trace_arm(self, nodes: list[Node]) -> None:
        for node in nodes:
            if node.kind == HANDLER:
                self._trace_handler(node)
            elif self._must_keep_warnings(node):
                self._insert(node.first.start(), self._raising_flag(node))
            else:
                self._trace_statement(node, site_of(self._program, node))

    def _raising_flag(self, node: Node) -> str:
        """A statement that keeps the warnings, and tells the next tracer that the node has run."""
        flag = self._flags.get(node.first.start())
        return f" GET DIAGNOSTICS {flag[0]} = NUMBER; " if flag else ""

    def _trace_handler(self, handler: Node) -> None:
        body, outer = handler.arms[0][0], self._handler
        self._handler = handler.first.start()
        self._insert(body.first.start(), f"BEGIN {self._raising_flag(handler)}")
        self._trace_arm([body])
        self._insert(body.last.end(), "; END")
        self._handler = outer

    def _trace_statement(self, node: Node, site: Site) -> None:
        start = node.first.start()

        def tracer(at: Site = site) -> str:
            return self._tracer(Moment.STATEMENT, at, node)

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
            self._insert(start, f" {_statement(tracer())}; ")
            if (node.kind, node.first[0].upper()) == (STATEMENT, "RETURN"):
                self._trace_return(node, site)
        for arm in node.arms:
            self._trace_arm(arm)
        # A block's own variables are gone before the next tracer.
        has_variables = node.kind == "BEGIN" and any(each.variables for each in node.arms[0])
        if has_variables and self._logs_values and (self._may_clear_warnings or self._handler):
            last = node.arms[0][-1]
            if last.kind not in (DECLARE, HANDLER):
                self._append(last, self._tracer(Moment.BLOCK_END, site, last))

    def _trace_return(self, node: Node, site: Site) -> None:
        """Compute the result first, so that the frame is still there if that fails."""
        # If the user's handler continues, it must do so after this whole block.
        passing_on = "DECLARE EXIT HANDLER FOR SQLEXCEPTION RESIGNAL; " * self._continues
        declared = f"DECLARE {RESULT} {self._program.definition.routine.returns}"
        opening = f"BEGIN {declared}; {passing_on}SET {RESULT} = "
        self._edits.append((node.first.start(), node.first.end(), opening))
        self._append(node, self._tracer(Moment.EXIT, site, node, result=True))
        self._insert(node.last.end(), f"; RETURN {RESULT}; END")

    def _tracer(self, moment: Moment, site: Site, node: Node, *, result: bool = False) -> str:
        """An expression that is always true, and notes that the program has come here."""
        number, flags = len(self.by_number), self._flags.values()
        variables = [*self._variables.at(node), *[Variable(RESULT, RESULT)] * result]
        self.by_number.append(Tracer(moment, site, variables, [each for _, each in flags]))
        if moment is Moment.EXIT:
            stack = "lk_callers"
        elif moment is Moment.BLOCK_END:
            stack = "@lk_stack"
        elif self._handler is None:
            stack = f"CONCAT(lk_callers, ' {number}')"
        else:
            stack = _IN_HANDLER.format(self._handler, number)
        values = "".join(_FLAG.format(name) for name, _ in flags)
        values += "".join(_VALUE.format(each.sql) for each in variables)
        log = _LOG.format(number=number, values=values) if self._logs_values else ""
        return f"(LENGTH(@lk_stack := {stack}){log} IS NULL) IN (0, 1)"

    def _append(self, node: Node, tracer: str) -> None:
        self._insert(node.last.end(), f"; {_statement(tracer)}")

    def _insert(self, position: int, text: str) -> None:
        self._edits.append((position, position, text))


def _statement(tracer: str) -> str:
    return f"IF {tracer} THEN BEGIN END; END IF"  # a SET would change ROW_COUNT()
