"""Compare a plan with the one that was approved, as `lifekit diff --json` wrote it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lifekit.db import target
from lifekit.deploy.hazards import Hazard, Risk
from lifekit.deploy.planning.plan import Stage
from lifekit.deploy.planning.state import State
from lifekit.errors import DeployError
from lifekit.sql.file_text import read_text
from lifekit.text import some

_Json = dict[str, Any]
_MOST_SHOWN = 20


def departures(state: State, stages: Sequence[Stage]) -> Iterator[Hazard]:
    path = Path(state.settings.plan or "")
    try:
        approved = _moves_for(state, json.loads(read_text(path)), path)
        found = list(_differences(state, approved, [each.summary() for each in stages]))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise DeployError(
            f"{path} is no plan of this version of lifekit. Nothing was changed. Write it with "
            f"`lifekit diff --json > {path.name}`."
        ) from None
    if found:
        more = [f"And {len(found) - _MOST_SHOWN} more."] if len(found) > _MOST_SHOWN else []
        said = f"The plan is no longer the one in {path}. Nothing was changed."
        remedy = "Run `lifekit diff --json` again, and have the new plan approved."
        yield Hazard(
            Risk.NOT_APPROVED, str(path), "\n".join([said, *found[:_MOST_SHOWN], *more]), remedy
        )


def _moves_for(state: State, plans: _Json, path: Path) -> list[_Json]:
    """A file for many targets has a plan for each. One for a single target may serve for any."""
    if "targets" not in plans:
        return list(plans["moves"])
    url, name = state.settings.url, state.server.database
    named = target.describe(target.resolve(url)) if url else None
    entries = [each for each in plans["targets"] if each["database"] == name]
    entries = [each for each in entries if each["target"] == named] if len(entries) > 1 else entries
    if len(entries) != 1 or "moves" not in entries[0]:
        raise DeployError(
            f"{path} has no plan for the database {name}. Nothing was changed. Run `lifekit diff "
            "--json` again on the same targets, and have the new plan approved."
        )
    return list(entries[0]["moves"])


def _differences(state: State, approved: list[_Json], now: list[_Json]) -> Iterator[str]:
    applied = {script.revision for script in state.route.history.leading_to(state.route.heads)}
    # A rerun, as for the rest of many targets, has less to do.
    approved = [m for m in approved if (m["revision"] in applied) != (m["action"] == "upgrade")]
    names = [[f"{m['action']} {m['revision']}" for m in moves] for moves in (approved, now)]
    if names[0] != names[1]:
        then, due = (some(each, 10) or "nothing" for each in names)
        yield f"It would run {due}, where the approved plan runs {then}."
        return
    for then_move, move in zip(approved, now, strict=True):
        where = f"Revision {move['revision']}"
        if then_move["sha256"] != move["sha256"]:
            yield f"{where}: its Python file was edited."
        old, new = _by_line(then_move), _by_line(move)
        yield from (f"{where} would now {line}." for line in new if line not in old)
        yield from (f"{where} would no longer {line}." for line in old if line not in new)
        for line in (line for line in new if line in old):
            yield from (f"{where}, {line}: {each}." for each in _changes(old[line], new[line]))


def _by_line(move: _Json) -> dict[str, _Json]:
    """Op calls are compared by the revision's file, as `diff` renders more of them than a run."""
    lines: dict[str, _Json] = {}
    for each in move["operations"]:
        line = f"{each['verb']} {each['kind']} {each['name']}"
        earlier = lines.get(line, {"destroys": [], "alters": []})
        lines[line] = each | {
            name: earlier[name] + each.get(name, []) for name in ("destroys", "alters")
        }
    return lines


def _changes(then: _Json, now: _Json) -> Iterator[str]:
    if then.get("sha256") != now.get("sha256"):
        yield "its frozen file was edited, or the map of databases or accounts"
    for name in (name for name in ("definer", "sql_mode") if then.get(name) != now.get(name)):
        yield f"its {name} would be {now[name] or 'the default'}, not {then[name] or 'the default'}"
    if any(then.get(name) != now.get(name) for name in ("inserts", "updates", "deletes", "counts")):
        yield "it would change other rows"
    if then.get("done") != now.get("done"):
        yield f"{now['done']} of its statements have run, not {then['done']}"
    if any(then.get(name) != now.get(name) for name in ("overwrites", "overwrites_sha256")):
        yield "the live object has changed"
    for each in (each for each in now["destroys"] if each not in then["destroys"]):
        yield f"line {each['line']} would now destroy {each['what']}"
    methods = {each["line"]: each["method"] for each in then["alters"]}
    for each in (x for x in now["alters"] if methods.get(x["line"], x["method"]) != x["method"]):
        yield f"line {each['line']} is now '{each['method']}', not '{methods[each['line']]}'"
    known = [(each["kind"], each["place"]) for each in then["hazards"]]
    for each in now["hazards"]:
        if each["kind"] == Risk.BROKEN_CALLERS and (each["kind"], each["place"]) not in known:
            yield "it would now break a caller"
