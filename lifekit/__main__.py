"""The entry point. It imports little, so that Ctrl-C during start-up shows no traceback."""

import gc
import sys
from typing import NoReturn

from lifekit import signals


def main() -> NoReturn:
    # Imports create many objects but no garbage, so collect rarely, and not at all at exit.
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
