"""Finds and runs the program, and turns its exit status into exceptions."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Document

GATE_FAILED = 1
BAD_INPUT = 2


class Error(Exception):
    """The program failed, and this is its message. Unless a subclass says more, the device or the output failed."""


class InputError(Error, ValueError):
    """A source, flag or option is bad. That the engine would refuse to start is a result, not this."""


class GateFailed(Error, AssertionError):
    """`fail_on`, `min_requests` or `max_loss` was not met."""

    result: Document


def program() -> Path:
    """The program that this package runs: the one that KVATLAS_PROGRAM names, or the one installed with it."""
    if named := os.environ.get("KVATLAS_PROGRAM"):
        return Path(named)
    # A notebook's kernel seldom has its environment on PATH. The package is in PREFIX/lib/pythonX.Y/site-packages,
    # or in the folder of `pip install --target`.
    packages = Path(__file__).absolute().parents[1]
    for prefix in (packages, packages.parent.parent.parent):
        if (beside := prefix / "bin/kvatlas").is_file():
            return beside
    if found := shutil.which("kvatlas"):
        return Path(found)
    raise Error("the program kvatlas is neither beside this package nor on PATH; set KVATLAS_PROGRAM to it")


def message_of(done: subprocess.CompletedProcess[str]) -> str:
    lines = [line.removeprefix("kvatlas: ") for line in done.stderr.splitlines() if not line.startswith("Wrote ")]
    return "\n".join(lines) or f"kvatlas ended with status {done.returncode}"


def run(
    words: Sequence[str], given: str = "", env: Mapping[str, object] | None = None
) -> subprocess.CompletedProcess[str]:
    """Raises unless the program has answered, which it has when a gate fails. `given` is its standard input."""
    variables = {**os.environ, **(env or {})}
    try:
        done = subprocess.run(
            [program(), *words],
            input=given,
            env={name: str(value) for name, value in variables.items() if value is not None},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Error(f"cannot run {program()}: {error.strerror}") from None
    if done.returncode == BAD_INPUT:
        raise InputError(message_of(done))
    if done.returncode != 0 and not (done.returncode == GATE_FAILED and done.stdout):
        raise Error(message_of(done))
    return done
