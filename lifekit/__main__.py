"""The program's entry. It imports little, so that an early Ctrl-C shows no traceback either."""

import gc
import sys
from typing import NoReturn

from lifekit import signals


def main() -> NoReturn:
    # Start-up makes a great many objects and no garbage, and the end need not collect any.
    gc.set_threshold(200_000)
    try:
        with signals.as_interrupts():
            from lifekit import cli

            cli.main()
    except KeyboardInterrupt as interruption:
        sys.exit(signals.exit_status(interruption))
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
