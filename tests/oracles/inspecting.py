"""Runs kvatlas on a case as the oracle ran the engine."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from oracles.cases import ENGINE_VARIABLES, Case


class Rejected(Exception):
    """kvatlas gave a message in place of a result."""


def inspect(kvatlas: Path, engine: str, case: Case, models: Path, rank: int = 0, command: str = "inspect") -> Any:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ENGINE_VARIABLES)}
    environment |= case.variables | {"HF_HUB_OFFLINE": "1"}
    # On the meta device every buffer starts on a boundary, as it does in segments that do not expand.
    environment["PYTORCH_NPU_ALLOC_CONF"] = "expandable_segments:False"
    words = [str(kvatlas.resolve()), command, str(models / case.model), *case.flags]
    words += [f"--engine={engine}", f"--rank={rank}", "--format=json"]
    if "--kept-gib" in case.flags:  # The oracle's warm-up takes no memory, so the engine logs what it then keeps.
        words += ["--available-gib", case.flags[case.flags.index("--kept-gib") + 1]]
    done = subprocess.run(words, cwd=models, env=environment, capture_output=True, text=True, timeout=60)
    if done.returncode == 2:
        raise Rejected(done.stderr.strip())
    done.check_returncode()
    return json.loads(done.stdout)
