"""Asks the built kvatlas about a case. Importing it also puts `oracles` and tests/cli's `program` on the path."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("", "cli")]

from oracles.cases import GOLDENS, Case, Json, read_models
from program import connector, notes, output

MODELS = read_models(GOLDENS / "models.json")
NIXL = "{} '{}'".format(*connector())


def answer(command: str, case: Case | str, form: str = "json", config: Json | str | None = None) -> str:
    case = Case.parse(case) if isinstance(case, str) else case
    text = config if isinstance(config, str) else json.dumps(config or MODELS[case.model])
    return output(command, "-", *case.flags, "--format", form, input=text, env=case.variables)


def ask(command: str, case: Case | str, config: Json | str | None = None) -> Any:
    return json.loads(answer(command, case, config=config))


def warnings(result: Json) -> str:
    return notes(result, "unmodelled")
