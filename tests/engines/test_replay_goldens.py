"""Compares `kvatlas replay` with what the engines' schedulers did. Exits with 1 if a case differs that is not
an expected failure, or an expected failure matches."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import expected_failures
from check import print_counts, read_goldens
from oracles.cases import GOLDENS, Json, add_models_option, write_models
from oracles.inspecting import Rejected, inspect
from oracles.traces import split_load

TOTALS = ("hit_tokens", "computed_tokens", "preemptions", "peak_blocks", "peak_running", "steps")


def replay(record: Json, folder: Path) -> Json:
    case, load = split_load(record["case"])
    with tempfile.TemporaryDirectory() as scratch:
        trace = Path(scratch) / "trace.jsonl"
        load.write(trace)
        case = replace(case, flags=[*case.flags, *replace(load, trace=str(trace)).flags(), "--no-curve"])
        return dict(inspect(Path(os.environ["KVATLAS"]), record["engine"], case, folder, command="replay"))


def differences(record: Json, folder: Path) -> Iterator[str]:
    try:
        result = replay(record, folder)
    except Rejected as refusal:
        if "hit_tokens" in record:
            yield f"kvatlas refuses: {refusal}"
        return
    ours = result.get("replay")
    if "hit_tokens" not in record or not ours:
        if ours or "hit_tokens" in record:
            yield f"only {'kvatlas' if ours else 'the engine'} finishes the load"
        return
    ours = ours | {"num_blocks": result["summary"]["num_blocks"]}
    for key in ("num_blocks", *TOTALS, "rejected"):
        if ours.get(key) != record[key]:
            yield f"{key}: {ours.get(key)}, and the engine's {record[key]}"
    for key in record.keys() & {"request_hit_tokens", "request_host_hit_tokens"}:
        pairs = enumerate(zip(ours[key], record[key], strict=True))
        if first := next(((number, pair) for number, pair in pairs if pair[0] != pair[1]), None):
            yield f"{key}[{first[0]}]: {first[1][0]}, and the engine's {first[1][1]}"
    if ours["hit_tokens"] + sum(ours["missed_tokens"].values()) != ours["prompt_tokens"]:
        yield "the hits and the misses do not add up to the prompts"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", nargs="*", type=Path, default=[GOLDENS / "replay"], help="files or folders")
    add_models_option(parser)
    options = parser.parse_args()
    expected = expected_failures.read_reasons()
    records = read_goldens(options.answers)
    with tempfile.TemporaryDirectory() as models, ThreadPoolExecutor(os.cpu_count()) as pool:
        write_models(options.models, Path(models))
        found = dict(zip(records, pool.map(lambda record: list(differences(record, Path(models))), records.values())))
    surprises = [key for key in found if bool(found[key]) != (key in expected)]
    for key in surprises:
        print(key, *found[key] or ["matches, so take it off the expected failures"], sep="\n    ")
    print_counts(found, expected)
    return 1 if surprises or not found else 0


if __name__ == "__main__":
    sys.exit(main())
