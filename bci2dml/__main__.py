"""``python -m bci2dml``: the same as the ``bci2dml`` command."""

import sys

from ._cli import run

if __name__ == "__main__":
    sys.exit(run())
