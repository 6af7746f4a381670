"""One command for many tenants on two servers, against a shell loop."""

import tempfile
from pathlib import Path

import psutil

from benchmarks.harness import default_server, heading, row, session_on, timed, watching_memory
from benchmarks.shop import Shop
from lifekit.server import LocalServer

_ROUTINES, _SIZES = 50, (200, 2000)


def run(server: LocalServer) -> None:
    with tempfile.TemporaryDirectory() as name, default_server() as second:
        shop, servers = Shop(server, Path(name) / "tenants"), (server, second)
        shop.write(range(_ROUTINES), 0)
        shop.run("revision")
        targets = " ".join(f"--target {each.url('tenant_*')}" for each in servers)
        heading("tenants", "work", "seconds", "a shell loop takes", "memory")
        for size in _SIZES:
            urls = [_tenant(servers[n % 2], n) for n in range(size)]
            shop.run(f"upgrade {targets}")
            for work, command in (("`check`", "check"), ("one edit", "upgrade")):
                seconds, megabytes = _measured(shop, command, targets)
                ratio = ""
                if size == _SIZES[0]:
                    _edit(shop, command)
                    loop = shop.run(*(f"{command} --url {url}" for url in urls))
                    ratio = f"{loop / seconds:.1f}x"
                row(f"{size:,}", work, f"{seconds:.1f}", ratio, f"{megabytes:.0f} MB")


def _tenant(server: LocalServer, number: int) -> str:
    with session_on(server) as session:
        session.run(f"CREATE DATABASE IF NOT EXISTS tenant_{number}")
    return str(server.url(f"tenant_{number}"))


def _edit(shop: Shop, command: str) -> None:
    if command == "upgrade":
        shop.write(range(1), len(list(shop.folder.glob("migrations/versions/*.py"))))
        shop.run("revision")


def _measured(shop: Shop, command: str, targets: str) -> tuple[float, float]:
    """Seconds, and the peak of the main process."""
    _edit(shop, command)
    process = shop.start(f"{command} {targets}")
    with watching_memory(psutil.Process(process.pid)) as memory:
        seconds = timed(process.communicate)
    assert not process.returncode
    return seconds, memory.peak
