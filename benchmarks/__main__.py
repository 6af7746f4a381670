import logging
import sys

from benchmarks import (
    advance,
    alters,
    callers,
    deploy,
    dev,
    lint,
    load,
    markers,
    play,
    releases,
    rows,
    step,
    steps,
    tenants,
)
from benchmarks.harness import default_server

SUITES = {
    "advance": advance.run,
    "step": step.run,
    "markers": markers.run,
    "load": load.run,
    "deploy": deploy.run,
    "callers": callers.run,
    "releases": releases.run,
    "alters": alters.run,
    "steps": steps.run,
    "rows": rows.run,
    "dev": dev.run,
    "lint": lint.run,
    "tenants": tenants.run,
    "play": play.run,
}

if unknown := set(sys.argv[1:]) - SUITES.keys():
    sys.exit(f"There is no benchmark {unknown.pop()!r}. Choose from: {', '.join(SUITES)}.")
logging.disable(logging.WARNING)
with default_server() as server:
    for name in sys.argv[1:] or SUITES:
        print(f"\n## {name}\n")
        SUITES[name](server)
