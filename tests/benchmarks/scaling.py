"""How processor time and peak memory grow when a job is ten times its usual size. usage: scaling.py KVATLAS"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

SAMPLES = Path(__file__).parents[2] / "samples"
PROGRAM = sys.argv[1]
BUDGET = ["--available-gib", "60", "--max-model-len", "4096"]


def model(name: str, scale: int, **more: object) -> str:
    config = json.loads((SAMPLES / f"models/{name}.json").read_text())
    config.pop("layer_types", None)
    return json.dumps(config | {"num_hidden_layers": 100 * scale} | more)


def quantised(scale: int) -> str:
    """The largest real configs list a setting for each module."""
    return model("Llama-3.1-8B", 1, modules={f"model.layers.{n}.proj": {"bits": 4} for n in range(20_000 * scale)})


def saved(scale: int) -> str:
    command = [PROGRAM, "inspect", "-", *BUDGET, "--format", "json"]
    return subprocess.check_output(command, input=model("Qwen3-Next-80B-A3B", scale), text=True)


def script(scale: int) -> str:
    return "export NAME=value # a comment\n" * (2000 * scale) + "vllm serve sample:Llama-3.1-8B\n"


JOBS: list[tuple[str, Callable[[int], str], list[str]]] = [
    ("100 dense layers", lambda scale: model("Llama-3.1-8B", scale), ["inspect", *BUDGET]),
    ("100 hybrid layers", lambda scale: model("Qwen3-Next-80B-A3B", scale), ["inspect", *BUDGET]),
    ("the same as HTML", lambda scale: model("Qwen3-Next-80B-A3B", scale), ["inspect", *BUDGET, "--format", "html"]),
    ("advice for them", lambda scale: model("Qwen3-Next-80B-A3B", scale), ["advise", *BUDGET]),
    ("their transfer", lambda scale: model("Qwen3-Next-80B-A3B", scale), ["transfer", *BUDGET]),
    ("their saved file", saved, ["inspect"]),
    ("a config of 0.8 MB", quantised, ["inspect", *BUDGET]),
    ("a script of 2,000 lines", script, ["inspect"]),
]


def cost(words: list[str], content: str) -> tuple[float, float]:
    """The least of three runs: milliseconds and megabytes. GNU time is small, so its child's peak is its own."""
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        source, peak = Path(folder, "source"), Path(folder, "peak")
        source.write_text(content)
        for _ in range(3):
            command = ["time", "-f%M", "-o", str(peak), PROGRAM, *words, str(source)]
            _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
            if status:
                sys.exit(f"{command} failed")
            runs.append(((used.ru_utime + used.ru_stime) * 1000, int(peak.read_text()) * 1024 / 1e6))
    return min(runs)


def main() -> None:
    print(f"{'Job':26}{'ms':>8}{'MB':>8}   at ten times: time  memory")
    for name, make, words in JOBS:
        (time, memory), (more_time, more_memory) = (cost(words, make(scale)) for scale in (1, 10))
        print(f"{name:26}{time:8.1f}{memory:8.1f}{more_time / time:20.1f}x{more_memory / memory:7.1f}x")


if __name__ == "__main__":
    main()
