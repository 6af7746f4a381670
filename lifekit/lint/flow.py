"""Check a program's control flow: missing RETURNs, dead code, unused cursors and variables."""

from collections.abc import Iterator

from lifekit.lint.program import Program
from lifekit.lint.verdicts import WARNING, Verdict
from lifekit.sql.blocks import HANDLER, STATEMENT, Fragment, Node, Scope, walk
from lifekit.sql.definition import Kind
from lifekit.sql.lexer import Token, unquote

_ALWAYS = (["TRUE"], ["1"], ["1", "=", "1"])
_NEVER = (["FALSE"], ["0"], ["1", "=", "0"], ["0", "=", "1"])


def verdicts(program: Program) -> Iterator[Verdict]:
    if not program.fragments:
        yield from _unused_variables(program)
        return
    is_function = program.definition.kind is Kind.FUNCTION
    if is_function and _Flow(handlers_go_on=False).passes(program.nodes):
        end = _at(program.nodes[-1].closer or program.nodes[-1].last)
        yield Verdict(end, "It can end here with no RETURN", 1321, "missing-return", "end")
    (flow := _Flow(handlers_go_on=True)).passes(program.nodes)
    for node in flow.unreachable:
        yield Verdict(_at(node.first), "Nothing leads to this", WARNING, "unreachable-code")
    yield from _unopened_cursors(program)
    yield from _unused_variables(program)


class _Flow:
    def __init__(self, *, handlers_go_on: bool) -> None:
        """`handlers_go_on` assumes that a handler catches each SIGNAL.

        That cannot be known, so each rule assumes whatever avoids a false alarm.
        """
        self._handlers_go_on = handlers_go_on
        self._jumps: set[tuple[str, str]] = set()
        self.unreachable: list[Node] = []

    def passes(self, nodes: list[Node]) -> bool:
        """Whether control can reach the end of these statements."""
        for at, node in enumerate(nodes):
            if not self._passes(node):
                self.unreachable += nodes[at + 1 : at + 2]
                return False
        return True

    def _passes(self, node: Node) -> bool:
        if node.kind == STATEMENT:
            return self._goes_on_after(node.own[0])
        if node.kind == HANDLER:
            if self.passes(node.arms[0]) and node.exits:
                self._jumps.add(("EXIT", ""))
            return True
        outer, self._jumps = self._jumps, set()
        passes = any([self.passes(arm) for arm in node.arms])  # noqa: C419 - each notes its jumps
        condition = [word for each in node.own for word in each.words if word not in "()"]
        if node.kind == "IF":
            passes |= not node.has_else
        elif node.kind == "REPEAT":
            passes &= condition not in _NEVER
        elif node.kind not in ("BEGIN", "CASE"):  # a CASE with no match fails
            passes = node.kind != "LOOP" and not (node.kind == "WHILE" and condition in _ALWAYS)
        own = {("LEAVE", node.label), ("EXIT", "")}
        passes |= bool(own & self._jumps)
        self._jumps = outer | (self._jumps - own)
        return passes

    def _goes_on_after(self, statement: Fragment) -> bool:
        verb, *rest = statement.words or [""]
        if verb in ("LEAVE", "ITERATE"):
            self._jumps.add((verb, statement.names[-1]))
        if verb in ("SIGNAL", "RESIGNAL"):
            named = statement.scope.conditions.get("".join(statement.names[1:2]), "")
            is_warning = named[:2] == "01" or any(word[1:3] == "01" for word in rest[1:3])
            may_be_handled = verb == "RESIGNAL" or bool(statement.scope.expected_errors)
            return is_warning or (self._handlers_go_on and may_be_handled)
        return verb not in ("RETURN", "LEAVE", "ITERATE")


def _unopened_cursors(program: Program) -> Iterator[Verdict]:
    opened = {each.names[1] for each in program.fragments if each.words[0] == "OPEN"}
    for fetch in (each for each in program.fragments if each.words[0] == "FETCH"):
        for name in set(fetch.names[1:4]) & fetch.scope.cursors.keys() - opened:
            opened.add(name)
            yield Verdict(fetch, f"The cursor '{name}' is never opened", 1326, "unopened-cursor")


def _unused_variables(program: Program) -> Iterator[Verdict]:
    declared = [token for node in walk(program.nodes) for token in node.variables]
    places = {token.start() for token in declared}
    tokens = program.tokens if declared else []
    used = {
        unquote(token[0]).lower()
        for at, token in enumerate(tokens)
        if token.start() not in places and tokens[at - 1][0] not in ".@"
    }
    for token in declared:
        if (name := unquote(token[0])).lower() not in used:
            message = f"The variable '{name}' is never used"
            yield Verdict(_at(token), message, WARNING, "unused-variable")


def _at(token: Token) -> Fragment:
    return Fragment([token], Scope())
