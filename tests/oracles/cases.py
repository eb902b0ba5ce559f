"""A case is one line: a name from models.json, any VARIABLE=value words, then the flags of `kvatlas inspect`."""

from __future__ import annotations

import argparse
import json
import math
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ROOT = Path(__file__).resolve().parents[2]
GOLDENS = ROOT / "tests/goldens"
ENGINE_VARIABLES = ("VLLM_", "SGLANG_", "PYTORCH_")  # How their names begin. Only a case's own may be in force.


@dataclass(frozen=True)
class Case:
    model: str
    variables: dict[str, str]
    flags: list[str]

    @staticmethod
    def parse(line: str) -> Case:
        model, *words = shlex.split(line)
        variables = {}
        while words and re.match(r"[A-Z][A-Z0-9_]*=", words[0]):
            name, _, variables[name] = words.pop(0).partition("=")
        return Case(model, variables, words)

    def line(self) -> str:
        return shlex.join([self.model, *(f"{name}={value}" for name, value in self.variables.items()), *self.flags])


def add_models_option(parser: argparse.ArgumentParser) -> None:
    hint = "configs by name, in one JSON object or in a folder of model folders"
    parser.add_argument("--models", type=Path, default=GOLDENS / "models.json", help=hint)


def read_models(models: Path) -> Json:
    if models.is_dir():
        return {path.parent.name: json.loads(path.read_text()) for path in sorted(models.glob("*/config.json"))}
    return dict(json.loads(models.read_text()))


def read_drafts() -> Json:
    """By the path under which a case names each."""
    return {f"drafts/{name}": config for name, config in read_models(GOLDENS / "drafts.json").items()}


def read_lines(path: Path) -> list[str]:
    return [line for line in path.read_text().splitlines() if line and not line.startswith("#")]


def read_records(*paths: Path) -> dict[str, Json]:
    """The answers in those of these files that exist, by their cases."""
    lines = [line for path in paths if path.exists() for line in read_lines(path)]
    return {record["case"]: record for record in map(json.loads, lines)}


def write_records(path: Path, records: Iterable[Json]) -> None:
    path.write_text("".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records))


def release_of(engine: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", engine)))


def read_answers(*jobs: str) -> list[Json]:
    """Every release's, from these folders of the goldens."""
    paths = [path for job in jobs for path in sorted(GOLDENS.glob(f"{job}/*.jsonl"))]
    return [json.loads(line) for path in paths for line in read_lines(path)]


def write_models(models: Path, root: Path) -> None:
    """Gives each config the folder that the engine and kvatlas expect; one with "files" lists all of that folder's.
    A case names a draft from `root`."""
    for name, config in (read_models(models) | read_drafts()).items():
        if (models / name).is_dir():
            (root / name).symlink_to((models / name).resolve())
            continue
        (root / name).mkdir(parents=True)
        for file, content in config.get("files", {"config.json": config}).items():
            # A checkpoint is a header that lists no tensor.
            header = (2).to_bytes(8, "little") if file.endswith(".safetensors") else b""
            (root / name / file).write_bytes(header + json.dumps(content).encode())


def fold_views(views: list[Json]) -> list[Json]:
    """Views that differ only in their offsets become one entry, with each layer's offset as a multiple of a unit."""
    alike: dict[str, list[tuple[int, int]]] = {}
    for view in views:
        form = json.dumps({key: view[key] for key in ("dtype", "shape", "strides")})
        alike.setdefault(form, []).extend((layer, view["offset_bytes"]) for layer in view["layers"])
    folded = []
    for form, places in alike.items():
        layers, offsets = zip(*sorted(places))
        entry = {**json.loads(form), "offset_bytes": min(offsets), "layers": layers}
        if unit := math.gcd(*(offset - min(offsets) for offset in offsets)):
            entry |= {"unit_bytes": unit, "units": [(offset - min(offsets)) // unit for offset in offsets]}
        folded.append(entry)
    return folded


def unfold_views(views: list[Json]) -> list[Json]:
    """One for each layer."""
    return [
        {**view, "layer": layer, "offset_bytes": view["offset_bytes"] + units * view.get("unit_bytes", 0)}
        for view in views
        for layer, units in zip(view["layers"], view.get("units", [0] * len(view["layers"])))
    ]
