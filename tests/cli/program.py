"""Runs the built command line as a user would."""

from __future__ import annotations

import json
import os
import subprocess
from typing import Any

PROGRAM = os.environ["KVATLAS"]


def run(*words: object, env: dict[str, str] | None = None, **options: Any) -> subprocess.CompletedProcess[str]:
    clean = {name: value for name, value in os.environ.items() if not name.startswith(("VLLM_", "PYTORCH_", "HF_"))}
    clean["HF_HUB_OFFLINE"] = "1"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([PROGRAM, *map(str, words)], env=clean | (env or {}), text=True, timeout=120, **options)


def inspect(*words: object, **options: Any) -> Any:
    done = run("inspect", *words, "--format", "json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
