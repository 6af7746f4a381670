"""Run the suite on each supported server and driver: `make test-matrix`.

Arguments choose rows, and those after `--` go to pytest: python -m tests.matrix 9.6 -- -k advance
"""

import os
import subprocess
import sys

import mysql.connector

from lifekit.db.local_home import default_home
from lifekit.server import binaries
from tests.support.servers import WITH_C_DRIVER, mariadbd

SERVERS = ["8.0", "8.4", "9.6", "mariadb", "lower-case"]


def environment(server, driver):
    chosen = {"LIFEKIT_TEST_DRIVER": driver}
    if server == "lower-case":  # as on Azure and Windows
        server, chosen["LIFEKIT_TEST_OPTIONS"] = "8.4", "--lower-case-table-names=1"
    program = mariadbd() if server == "mariadb" else binaries.install(default_home(), server)
    chosen["LIFEKIT_MYSQLD"] = str(program)
    if driver == "c" and not mysql.connector.HAVE_CEXT:
        chosen |= WITH_C_DRIVER
    return {key: value for key, value in os.environ.items() if key != "LIFEKIT_TEST_URL"} | chosen


def main(arguments):
    split = arguments.index("--") if "--" in arguments else len(arguments)
    wanted, extra = set(arguments[:split]), arguments[split + 1 :]
    rows = [(s, driver) for s in SERVERS for driver in ("pure", "c") if wanted <= {s, driver}]
    pytest = [sys.executable, "-m", "pytest", "-n", "2", *extra]
    results = {row: subprocess.run(pytest, env=environment(*row)).returncode for row in rows}
    for (server, driver), status in results.items():
        print(f"{server:8} {driver:5} {'FAILED' if status else 'passed'}")
    return 1 if any(results.values()) or not results else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
