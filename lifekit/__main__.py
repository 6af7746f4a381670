"""The program's entry. It imports little, so that an early Ctrl-C shows no traceback either."""

import sys
from typing import NoReturn

from lifekit import signals


def main() -> NoReturn:
    try:
        with signals.as_interrupts():
            from lifekit import cli

            cli.main()
    except KeyboardInterrupt as interruption:
        sys.exit(signals.exit_status(interruption))


if __name__ == "__main__":
    main()
