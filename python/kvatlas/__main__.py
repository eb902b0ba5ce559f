"""`python -m kvatlas`, for an environment whose programs are not on PATH."""

import os
import sys

from ._program import program

if __name__ == "__main__":
    os.execv(program(), ["kvatlas", *sys.argv[1:]])
