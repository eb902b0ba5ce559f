"""Compares each model between neighbouring verified releases, and fails where a figure moves without a named cause."""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Each figure of the summary, and the labels under which a cause may report its move.
LABELS = {
    "block_size": ["block size", "page size"],
    "num_blocks": ["blocks", "pools"],
    "max_model_len": ["longest request"],
    "kv_cache_tokens": ["logged tokens", "pools"],
    "max_concurrency": ["logged concurrency"],
    "requests_that_fit": ["requests that fit"],
    "needed_bytes": ["start-up check", "pools"],
    "planned_bytes": ["planned", "cache", "tables"],
}


def ask(kvatlas: Path, *words: object) -> subprocess.CompletedProcess[str]:
    command = [str(kvatlas), *map(str, words), "--format=json"]
    return subprocess.run(command, env={"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True, timeout=120)


def neighbours(kvatlas: Path) -> Iterator[tuple[str, str]]:
    lines = defaultdict(list)
    for engine in json.loads(ask(kvatlas, "engines").stdout):
        if engine["cases"] and re.fullmatch(r"(vllm|sglang)-[\d.]+", engine["name"]):
            lines[engine["name"].partition("-")[0]].append(engine["name"])
    for newest_first in lines.values():
        yield from zip(newest_first[1:], newest_first)


def unexplained(both: dict[str, Any]) -> Iterator[str]:
    before, after, rules = both["before"], both["after"], both["changes"]["rules"]
    moves = [move for rule in rules for move in rule["changes"]]
    # A built-in family has no test of a release's number, so this cause would be a catch-all.
    yield from (f"{rule['changes']} has no cause of its own" for rule in rules if rule["rule"] == "own-family")
    refusals = [(side["pool"]["refusal"] or {}).get("name") for side in (before, after)]
    if refusals[0] != refusals[1] and not any(move.startswith("start-up ") for move in moves):
        yield f"the refusal goes from {refusals[0]} to {refusals[1]}"
    if None in (before["summary"]["max_model_len"], after["summary"]["max_model_len"]):
        return  # One of them does not load the model, so it has no figures.
    for key, labels in LABELS.items():
        old, new = before["summary"][key], after["summary"][key]
        if key == "max_concurrency" and None not in (old, new):
            old, new = f"{old:.2f}", f"{new:.2f}"
        if None not in (old, new) and old != new and not any(move.startswith(tuple(labels)) for move in moves):
            yield f"{key} goes from {old} to {new}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kvatlas", type=Path)
    parser.add_argument("models", type=Path, help="a folder of model folders")
    options = parser.parse_args()
    pairs = list(neighbours(options.kvatlas))
    compared = faulty = rejected = 0
    for config in sorted(options.models.glob("*/config.json")):
        for older, newer in pairs:
            sides = f"--before=--engine {older}", f"--after=--engine {newer}"
            done = ask(options.kvatlas, "compare", config.parent, *sides)
            if done.returncode == 2:
                rejected += 1
                print(config.parent.name, older, newer, done.stderr.strip())
                continue
            done.check_returncode()
            compared += 1
            if faults := list(unexplained(json.loads(done.stdout))):
                faulty += 1
                print(f"{config.parent.name} {older} {newer}", *faults, sep="\n    ")
    print(f"{compared - faulty} of {compared} pairs leave nothing unexplained; {rejected} more are rejected as input")
    return 1 if faulty or not compared else 0


if __name__ == "__main__":
    sys.exit(main())
