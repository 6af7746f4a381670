"""Where each name of an earlier release lives now. Its old address works through this table."""

import inspect
import sys
from collections.abc import Callable, Sequence
from functools import wraps
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_ENGINE = "lifekit.deploy"
_BOARD, _ADAPTERS = "lifekit.life.released", "lifekit.adapters"
_KINDS = ("", ".base", ".event", ".routine", ".table", ".trigger", ".view")
_LINT = ("", ".blocks", ".counting", ".linter", ".placeholders", ".resolver", ".stand_ins")

# Each old module of the engine, and the modules that have its names, in the order of looking.
HOMES = {
    **{
        name: f"{layer}.{name}"
        for layer, names in {
            "sql": "anatomy editing ordering references server session_script sources",
            "database": "accounts blockers ledger privileges sessions",
            "planning": "comparison schedule",
            "execution": "progress script_guards swap",
            "bridge": "migration operations reporting",
            "commands": "check diff pull repair",
        }.items()
        for name in names.split()
    },
    **{f"kinds{part}": f"database.kinds{part}" for part in _KINDS},
    **{f"lint{part}": f"commands.lint{part}" for part in _LINT},
    "actions": "planning.plan",
    "autogenerate": "revisions.freezing bridge.autogenerate",
    "catalog": "database.catalog database.objects",
    "changes": f"{_ADAPTERS} revisions.changes revisions.history",
    "definition": "sql.definition sql.sources",
    "deployer": f"{_ADAPTERS} bridge.calls",
    "exclusive": f"{_ADAPTERS} bridge.connecting database.sessions database.sender",
    "grant_safety": "database.grant_safety lifekit.text",
    "hands": f"{_ADAPTERS} execution.executor database.sender",
    "journal": "database.log",
    "live": "database.objects",
    "live_hands": "execution.online",
    "logbook": "database.log",
    "plan": "revisions.route",
    "preflight": f"planning.preflight {_BOARD}",
    "project": "defaults",
    "rehearsal": "commands.rehearse",
    "review": "planning.checks database.accounts",
    "revising": "commands.revision",
    "roles": f"{_ADAPTERS} commands.grants database.accounts project",
    "scaffold": "commands.init",
    "sqltext": "sql.lexer",
    "statements": f"database.statements {_BOARD}",
    "tables": "lifekit.life.tables",
    "trigger_work": "execution.triggers",
    "workers": "execution.workers database.sender",
}
RENAMED = {
    "Context": "SessionSettings",
    "Journal": "DeployLog",
    "Judge": "Comparer",
    "Line": "Sender",
    "Live": "LiveObject",
    "LiveProcedure": "LiveObject",
    "LiveView": "LiveObject",
    "Record": "LedgerRow",
    "State": "LedgerState",
}
_STILL_THERE = ("check", "lint", "project", "repair")


def moved_to(home: str, *names: str) -> Callable[[str], object]:
    """A module's `__getattr__`."""

    def find(name: str) -> object:
        if name not in names:
            raise AttributeError(name)
        return getattr(import_module(home), name)

    return find


def names_of(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of one of the engine's old modules."""
    old = module.removeprefix(f"{_ENGINE}.")

    def find(name: str) -> Any:
        if f"{old}.{name}" in HOMES:
            return import_module(f"{module}.{name}")
        for home in () if name.startswith("__") else HOMES[old].split():
            found = import_module(home if home.startswith("lifekit.") else f"{_ENGINE}.{home}")
            if hasattr(found, new := RENAMED.get(name, name)):
                return _with_old_arguments(getattr(found, new))
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


def old_modules(package: str) -> Callable[[str], ModuleType]:
    """Make them importable. Returns the package's `__getattr__`, for those it used to load."""
    sys.meta_path.append(_OldModules())

    def find(name: str) -> ModuleType:
        if name not in {*HOMES, "settings"}:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return import_module(f"{package}.{name}")

    return find


class _OldModules(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        old = fullname.removeprefix(f"{_ENGINE}.")
        if old == fullname or old not in HOMES or old in _STILL_THERE:
            return None
        return ModuleSpec(fullname, self, is_package=old == "kinds")

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = names_of(module.__name__)


def _with_old_arguments(found: Any) -> Any:
    """The argument `history` was `frozen`."""
    if not inspect.isfunction(found) or "history" not in inspect.signature(found).parameters:
        return found

    @wraps(found)
    def call(*arguments: Any, **named: Any) -> Any:
        return found(*arguments, **{"history" if k == "frozen" else k: v for k, v in named.items()})

    return call
