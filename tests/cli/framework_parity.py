"""Allocates and verifies every sample and 50 random plans natively, through PyTorch and through JAX, on the CPU.

    KVATLAS=build/bin/kvatlas python3 tests/cli/framework_parity.py [PLANS [SEED]]

It takes about half an hour on two cores. test_frameworks.py runs a part of it.
"""

from __future__ import annotations

import json
import random
import sys
from collections.abc import Iterator

from frameworks import WITH_PYTHON, layout_of, skip_without
from program import MIB, ROOT, connector, inspect, listed, run

CHOICES = [
    [[], ["-tp", "2"], ["-tp", "4"], ["-tp", "8"]],
    [[], [], ["--kv-cache-dtype", "fp8_e4m3"]],
    [[], [], [], ["PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"]],
]
VLLM_CHOICES = [
    [[], [], ["--block-size", "32"], ["--block-size", "128"]],
    [[], [], ["VLLM_KV_CACHE_LAYOUT=HND"]],
    [[], [], connector("MooncakeConnector")],
    [[], [], [], [], ["--strategy", "packed"]],
    [[], [], [], ["--accessor", "dense"]],
]


def samples() -> Iterator[list[str]]:
    """Each as it is, unless it takes more than a small machine has."""
    for name in listed("samples"):
        words = [f"sample:{name}"]
        for smaller in (["--kv-cache-memory-bytes", "1G"], ["--context-length", "4096"]):
            if (inspect(*words)["summary"]["peak_bytes"] or 0) > 9216 * MIB:
                words += smaller
        yield words


def random_plans(count: int, seed: int) -> Iterator[list[str]]:
    """The engines take turns. A draw that gives no tensor, or too large a one, is drawn again."""
    chance = random.Random(seed)
    engines = listed("engines")
    chance.shuffle(engines)
    models = sorted(ROOT.glob("samples/models/*.json"))
    for engine in (engines * count)[:count]:
        is_sglang = engine.startswith("sglang")
        for _ in range(200):
            size = chance.randrange(64, 256)
            budgets = [["--kv-cache-memory-bytes", str(size * MIB)], ["--available-gib", f"{size / 1024:.2f}"]]
            words = [str(chance.choice(models)), "--engine", engine, *chance.choice(budgets)]
            words += ["--context-length" if is_sglang else "--max-model-len", "256"]
            for choices in CHOICES + VLLM_CHOICES * (not is_sglang):
                words += chance.choice(choices)
            done = run("inspect", *words, "--format", "json")
            result = json.loads(done.stdout) if done.returncode == 0 else None
            if result and result["views"] and result["summary"]["peak_bytes"] < 1024 * MIB:
                yield words
                break
        else:
            raise AssertionError(f"no draw gives a cache on {engine}")


def differences(words: list[str], devices: tuple[str, ...] = ("torch:cpu", "jax")) -> tuple[list[str], int | None]:
    """What each framework gives otherwise than the host, and the host's count of corrupted blocks."""
    verify = ["--verify"] * bool(inspect(*words)["views"])
    native = layout_of(inspect(*words, "--allocate", "host", *verify))
    found = []
    for device in devices:
        result = inspect(*words, "--allocate", device, *verify, env=WITH_PYTHON, timeout=900)
        theirs, record = layout_of(result), result["allocation"]
        found += [f"{device}: its own {key}" for key in ("peak", "allocated") if len(set(record[key].values())) > 1]
        found += [f"{device}: {key}" for key in native if theirs[key] != native[key]]
    return found, native["corrupted"]


def main(plans: int = 50, seed: int = 17) -> int:
    skip_without("torch", "jax")
    cases = [*samples(), *random_plans(plans, seed)]
    agreeing = 0
    for words in cases:
        found, corrupted = differences(words)
        agreeing += not found
        print(f"{', '.join(found) or 'same':6} {corrupted} corrupted: {' '.join(words)}", flush=True)
    print(f"{agreeing} of {len(cases)} give the native path's layout and corrupted blocks on both frameworks")
    return int(agreeing < len(cases))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
