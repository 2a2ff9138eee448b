"""The `mulnet` command."""

import signal
import sys

from ._core import run_command


def main() -> int:
    # Python's handler only sets a flag, which the native command would never look at.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
