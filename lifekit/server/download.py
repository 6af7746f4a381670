"""Install MySQL from conda-forge: python download.py PREFIX VERSION. A failure goes to stdout.

This is a process of its own because rattler's threads can crash Python as it shuts down.
"""

import asyncio
import os
import sys

import rattler
from rattler.exceptions import SolverError


async def download(prefix: str, version: str) -> None:
    packages = await rattler.solve(
        ["conda-forge"],
        [f"mysql-server {version}.*", f"mysql-client {version}.*"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        packages,
        prefix,
        show_progress=sys.stderr.isatty(),
        # conda patches the prefix into 255-byte slots. MySQL finds its files without it.
        alternative_target_prefix="/nonexistent" if len(os.fsencode(prefix)) > 200 else None,
    )


def try_download(prefix: str, version: str) -> str:
    """Install MySQL, and return an error message, or "" on success."""
    try:
        asyncio.run(download(prefix, version))
    except SolverError:
        return f"conda-forge has no MySQL {version} build for this platform."
    except KeyboardInterrupt:
        return "The installation was interrupted."
    except Exception as error:  # rattler's exceptions share no base class
        reason = str(error).partition("\n")[0]
        return f"MySQL could not be installed ({reason}). Check the network and the disk."
    return ""


if __name__ == "__main__":
    failure = try_download(*sys.argv[1:])
    print(failure, end="", flush=True)
    os._exit(1 if failure else 0)
