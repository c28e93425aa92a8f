"""`breakpoint()` for a Python program that `failrate replay` runs as a command.

The program's own streams carry the trial's input and output, so pdb is given the terminal.
It may run in any Python, and imports nothing of failrate's.
"""

import os
import pdb
import sys
from pathlib import Path


def set_trace(*arguments: object, **options: object) -> None:
    keyboard, screen, mark = os.environ["FAILRATE_DEBUGGER"].split("\n")
    Path(mark).touch()  # It ends the trial's timeout.
    flags = os.O_NOCTTY | os.O_APPEND
    reader = os.fdopen(os.open(keyboard, flags | os.O_RDONLY))
    writer = os.fdopen(os.open(screen, flags | os.O_WRONLY), "w", buffering=1)
    pdb.Pdb(stdin=reader, stdout=writer).set_trace(sys._getframe(1))
