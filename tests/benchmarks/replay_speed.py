"""Replays a trace shaped like Mooncake's, beside a bare LRU over its ids. Usage: replay_speed.py KVATLAS"""

from __future__ import annotations

import json
import os
import random
import resource
import sys
import tempfile
import time
from collections import OrderedDict
from pathlib import Path

from snapshot_speed import measure

REQUESTS = 12_031
ID_TOKENS = 512
LONGEST_PROMPT = 126_000
MODELS = json.loads((Path(__file__).parents[1] / "goldens/models.json").read_text())
FLAGS = ("--max-model-len", "131072", "--kv-cache-memory-bytes", str(48 << 30), "--concurrency", "8")


def write_trace(path: Path, requests: int) -> int:
    """About 12,000 tokens a prompt and 340 an answer; two in five prompts go on from a recent one."""
    draw = random.Random(0)
    recent: list[list[int]] = []
    fresh = tokens = 0
    with path.open("w") as trace:
        for number in range(requests):
            goes_on = recent and draw.random() < 0.4
            ids = draw.choice(recent)[:-1] if goes_on else [0]
            more = 1 + int(draw.lognormvariate(0.9, 1) if goes_on else draw.lognormvariate(2.45, 1.1))
            ids = [*ids, *range(fresh + 1, fresh + 1 + more)][: LONGEST_PROMPT // ID_TOKENS]
            fresh += more
            recent = [*recent[-599:], ids]  # A child's peak memory starts from this process's.
            prompt = len(ids) * ID_TOKENS - draw.randrange(ID_TOKENS)
            tokens += prompt
            row = {"timestamp": number, "input_length": prompt, "output_length": draw.randint(1, 684), "hash_ids": ids}
            trace.write(json.dumps(row) + "\n")
    return tokens


def bare_lru(path: Path) -> float:
    start = time.perf_counter()
    cache: OrderedDict[int, None] = OrderedDict()
    with path.open() as trace:
        for line in trace:
            for key in json.loads(line)["hash_ids"]:
                cache[key] = None
                cache.move_to_end(key)
                if len(cache) > 768:
                    cache.popitem(last=False)
    return time.perf_counter() - start


def main() -> None:
    print(f"{'model':24}  tokens   kvatlas   memory  of LRU  10x trace    curve  cores")
    with tempfile.TemporaryDirectory() as folder:
        trace, longer = Path(folder, "trace.jsonl"), Path(folder, "longer.jsonl")
        tokens = write_trace(trace, REQUESTS)
        write_trace(longer, 10 * REQUESTS)
        for model in ("Llama-3.1-8B", "gemma-3-27b-it", "Qwen3-Next-80B-A3B"):
            config = Path(folder, "config.json")
            config.write_text(json.dumps(MODELS[model]))
            command = [sys.argv[1], "replay", str(config), "-tp", "1", *FLAGS, "--format", "json"]
            runs = [(measure(*command, "--no-curve", "--trace", str(trace)), bare_lru(trace)) for _ in range(3)]
            seconds, peak, output = min(run for run, _ in runs)
            assert json.loads(output)["replay"]["prompt_tokens"] == tokens
            ratio = seconds / min(lru for _, lru in runs)
            scaling = measure(*command, "--no-curve", "--trace", str(longer))[0] / seconds
            before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
            curve = measure(*command, "--curve", "--trace", str(trace))[0]
            cores = (resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before) / curve
            print(
                f"{model:24}{tokens / 1e6:6.0f} M{seconds:8.2f} s{peak:6.0f} MB{ratio:7.1f}x{scaling:10.1f}x"
                f"{curve:7.1f} s{cores:5.1f}/{len(os.sched_getaffinity(0))}"
            )


if __name__ == "__main__":
    main()
