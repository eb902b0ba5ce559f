"""Compares kvatlas with the layouts that the engines gave. Exits with 1 if a case differs that is not an expected
failure, or an expected failure matches."""

from __future__ import annotations

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))

import expected_failures
from comparing import differences
from expected_failures import key_of
from oracles.cases import GOLDENS, ROOT, Json, read_lines, write_models

# The answers for the configs of models.json, which are what `kvatlas engines` counts.
USUAL_FOLDERS = ("layouts", "rocm", "extensible", "plugins", "sglang")
USUAL = [path for folder in USUAL_FOLDERS for path in sorted(GOLDENS.glob(f"{folder}/*.jsonl"))]
COUNTS = ROOT / "resources/verified_cases.json"


def read_goldens(paths: list[Path]) -> dict[str, Json]:
    files = [file for path in paths for file in (sorted(path.glob("*.jsonl")) if path.is_dir() else [path])]
    return {key_of(file, record["case"]): record for file in files for record in map(json.loads, read_lines(file))}


def verified_counts() -> dict[str, list[int]]:
    """For each engine, the cases that match and all its cases."""
    expected, records = expected_failures.read_reasons(), read_goldens(USUAL)
    asked = Counter(record["engine"] for record in records.values())
    differing = Counter(record["engine"] for key, record in records.items() if key in expected)
    return {name: [count - differing[name], count] for name, count in asked.items()}


def counts_text(counts: dict[str, list[int]]) -> str:
    return "{\n" + ",\n".join(f'  "{name}": {pair}' for name, pair in counts.items()) + "\n}\n"


def miscounts(kvatlas: Path) -> Iterator[str]:
    """`kvatlas engines` may claim just the cases that match."""
    listing = subprocess.run([kvatlas, "engines", "--format=json"], capture_output=True, check=True, timeout=60)
    claimed = {engine["name"]: [engine["verified_cases"], engine["cases"]] for engine in json.loads(listing.stdout)}
    verified = verified_counts()
    for name in sorted(claimed.keys() | verified.keys()):
        if claimed.get(name) != verified.get(name, [0, 0]):
            yield f"`kvatlas engines` counts {claimed.get(name)} for {name}, and the goldens {verified.get(name)}"


def print_counts(found: dict[str, list[str]], expected: Collection[str]) -> None:
    by_file: dict[str, list[str]] = {}
    for key in found:
        by_file.setdefault(key.split()[0], []).append(key)
    for name, keys in [*by_file.items(), *[("In all", list(found))] * (len(by_file) != 1)]:
        differing = [key for key in keys if found[key]]
        known = f"; {sum(key in expected for key in differing)} of the other {len(differing)} are expected failures"
        print(f"{name}: {len(keys) - len(differing)} of {len(keys)} cases match{known if differing else ''}")


def print_weight_errors(errors: list[float]) -> None:
    median, ninetieth = (sorted(errors)[len(errors) * percent // 100] for percent in (50, 90))
    spread = f"median {median:.2%}, 90% within {ninetieth:.1%}, worst {max(errors):.1%}"
    print(f"Error of the weight estimate on {len(errors)} stages: {spread}")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kvatlas", type=Path)
    parser.add_argument("answers", nargs="*", type=Path, help="files or folders; by default those for models.json")
    parser.add_argument(
        "--models", type=Path, help="configs; by default a models.json beside the answers, or the usual"
    )
    parser.add_argument("--match", default="", metavar="REGEX", help='only these, in "layouts/vllm-0.35.0 CASE"')
    parser.add_argument("--sample", type=int, metavar="N", help="only so many of those, the same in each run")
    parser.add_argument("--expected", action="store_true", help="only the expected failures, and show how they differ")
    parser.add_argument("--update", action="store_true", help="unlist expected failures that match, and count again")
    options = parser.parse_intermixed_args()
    folders = [path if path.is_dir() else path.parent for path in options.answers[:1]] + [GOLDENS]
    options.models = options.models or next(filter(Path.exists, (folder / "models.json" for folder in folders)))
    return options


def main() -> int:
    options = parse_options()
    if not options.models.exists():
        print(f"Skipped: there is no {options.models}")
        return 77
    expected = expected_failures.read_reasons()
    records = read_goldens(options.answers or USUAL)
    keys = [key for key in records if re.search(options.match, key) and (key in expected or not options.expected)]
    if options.sample:
        keys = sorted(random.Random(0).sample(keys, min(options.sample, len(keys))))

    errors: list[float] = []
    with tempfile.TemporaryDirectory() as models, ThreadPoolExecutor(os.cpu_count()) as pool:
        write_models(options.models, Path(models))
        results = pool.map(lambda key: list(differences(options.kvatlas, records[key], Path(models), errors)), keys)
        found = dict(zip(keys, results))
    for key in keys:
        if found[key] and (options.expected or key not in expected):
            print(key, *found[key], sep="\n    ")
    print_counts(found, expected)
    if errors:
        print_weight_errors(errors)

    mended = [key for key in keys if key in expected and not found[key]]
    faults = [
        f"An expected failure is not among the goldens: {key}" for key in expected_failures.without_golden(expected)
    ]
    if options.update:
        expected_failures.remove(mended)
        COUNTS.write_text(counts_text(verified_counts()))
        print(f"Unlisted {len(mended)} of {len(expected)} expected failures")
    else:
        faults += [f"An expected failure matches, so unlist it with --update: {key}" for key in mended]
        if not options.answers and len(keys) == len(records):
            faults += miscounts(options.kvatlas)
    for fault in faults:
        print(fault)
    return 1 if faults or not keys or any(found[key] for key in keys if key not in expected) else 0


if __name__ == "__main__":
    sys.exit(main())
