"""Finds the Python that `./dev frameworks` installs, and sets a framework's result against the native path's."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from program import ROOT, SKIPPED

INSTALLED = ROOT / "build/frameworks"
PYTHON = os.environ.get("KVATLAS_PYTHON") or str(INSTALLED / "bin/python" if INSTALLED.exists() else sys.executable)
WITH_PYTHON = {"KVATLAS_PYTHON": PYTHON, "JAX_PLATFORMS": "cpu"}


@functools.cache
def has(module: str) -> bool:
    probe = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec({module!r}))"
    return subprocess.run([PYTHON, "-c", probe]).returncode == 0


def skip_without(*modules: str) -> None:
    if missing := [module for module in modules if not has(module)]:
        print(f"{PYTHON} has no {' or '.join(missing)}; ./dev frameworks installs them")
        sys.exit(SKIPPED)


def run_tests_with_torch() -> None:
    """In place of unittest.main(), for a file whose tests make tensors themselves."""
    skip_without("torch")
    script = Path(sys.argv[0]).resolve()
    os.chdir(script.parent)
    os.execvp(PYTHON, [PYTHON, "-m", "unittest", *(sys.argv[1:] or [script.stem])])


def layout_of(result: Any) -> dict[str, Any]:
    """All that must not depend on who allocates. Slack before an aligned tensor follows the address, so offsets count
    from its end."""
    heads = [next((gap["end"] for gap in each["slack"] if gap["begin"] == 0), 0) for each in result["buffers"]]
    check = result["verification"] or {}
    return {
        "sizes": [buffer["size"] for buffer in result["buffers"]],
        "offsets": [(view["buffer"], view["offset_bytes"] - heads[view["buffer"]]) for view in result["views"]],
        "shapes": [(view["shape"], view["strides"] or view["planned_strides"]) for view in result["views"]],
        "peak": result["summary"]["peak_bytes"],
        "checked": check.get("bytes_checked"),
        "corrupted": check.get("corrupted_blocks"),
        "pairs": [
            (pair["victim"], pair["writer"], pair["bytes"]["end"] - pair["bytes"]["begin"])
            for pair in check.get("first", [])
        ],
    }


def processes_marked(mark: str) -> list[int]:
    """The live processes that have this in their environment."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [int(environment.parent.name)] * (mark.encode() in environment.read_bytes())
        except OSError:
            continue
    return found


def survivors(mark: str) -> list[int]:
    """Those of them that do not end soon."""
    deadline = time.monotonic() + 30
    while (found := processes_marked(mark)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found
