"""The command line, in a process that is killed right after its Nth journal entry: dying.py N ARGUMENTS..."""

import os
import signal
import sys

from reconciler.cli.main import main
from reconciler.ledger.journal import Journal


def die_after(entries):
    append = Journal.append

    def counted(*arguments, **options):
        nonlocal entries
        append(*arguments, **options)
        entries -= 1
        if entries == 0:
            os.kill(os.getpid(), signal.SIGKILL)

    Journal.append = counted


if __name__ == "__main__":
    die_after(int(sys.argv[1]))
    main(sys.argv[2:])
