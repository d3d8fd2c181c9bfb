"""The `softlane` command."""

import os
import signal
import sys

from . import COMMAND


def main() -> None:
    # Python ignores these, and the command and its children would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(COMMAND, [str(COMMAND), *sys.argv[1:]])


if __name__ == "__main__":
    main()
