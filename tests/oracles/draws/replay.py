"""Prints random set-ups, each with a few loads, as cases for oracles/replay.py.

kvatlas is only asked how many blocks the longest request takes, so that the pool can be made tight.
"""

from __future__ import annotations

import argparse
import math
import random
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from oracles.cases import GOLDENS, Case, Json, write_models
from oracles.draws.loads import CHUNKED, overrides
from oracles.draws.settings import Setting, draw_settings
from oracles.inspecting import Rejected, inspect
from oracles.traces import Load, Recipe

NEWEST = "vllm-0.36.0"  # The others have cache modes for Mamba, and a variable for the retention interval.
NGRAM = {"method": "ngram", "prompt_lookup_max": 4}
MTP = {"method": "mtp"}


@dataclass(frozen=True)
class Model:
    words: str  # Few layers, so that it starts quickly.
    drafts: tuple[Json, ...] = ()
    has_state: bool = False
    on_ascend: bool = True
    scale: int = 1  # Of its requests, where only a long prefix can hit.


def draw_models(chance: random.Random, engine: str) -> list[Model]:
    window, chunk = chance.choice((128, 257, 512, 1024)), chance.choice((256, 512, 2048))
    text, dcp = "--language-model-only", chance.choice(("", "-tp 2 -dcp 2"))
    is_027 = engine == "vllm-0.27.1"
    scout = overrides(text_config={"num_hidden_layers": 4, "attention_chunk_size": chunk, "num_local_experts": 2})
    v4, scale = "--kv-cache-dtype fp8 " + overrides(num_hidden_layers=4), 1
    if engine.startswith("ascend"):
        scale = chance.choice((4, 8, 16))
        v4 = f"-tp 8 --block-size {8 * scale} {overrides(num_hidden_layers=4, quantization_config=None)}"
    eagles = ({"model": "drafts/EAGLE-Llama-8B"}, {"model": "drafts/EAGLE3-Llama-8B"})
    others: tuple[Json, ...] = ({"model": "drafts/DFlash-Qwen3"}, {"model": "Qwen3-0.6B", "method": "draft_model"})
    others += ({"model": "drafts/DFlash-window"}, {"model": "drafts/DSpark-Qwen3"})
    models = [
        Model(f"Llama-3.1-8B {overrides(num_hidden_layers=8)}", (NGRAM, *eagles)),
        Model(f"Qwen3-30B-A3B {overrides(num_hidden_layers=24, num_experts=8)}", others),
        Model(f"DeepSeek-V2-Lite {dcp} {overrides(num_hidden_layers=2)}"),
        Model(f"DeepSeek-V3.2 -tp 8 {overrides(num_hidden_layers=2, quantization_config=None)}", (MTP,)),
        Model(f"DeepSeek-V4-Flash {v4}", (MTP,), scale=scale),
        Model(f"DeepSeek-V4-Flash {v4}", scale=scale),
        Model(f"Mistral-7B-v0.1 {overrides(num_hidden_layers=2, sliding_window=window)}", (NGRAM,)),
        Model(
            f"gpt-oss-20b {overrides(num_hidden_layers=8, quantization_config=None)}",
            (NGRAM, {"model": "drafts/EAGLE3-gpt-oss"}),
        ),
        Model(f"gemma-3-1b-it {overrides(num_hidden_layers=6, sliding_window=window)}", (NGRAM,)),
        # The transformers of 0.27.1 cannot read the config of Gemma 4.
        Model("gemma-2-9b" if is_027 else chance.choice((f"gemma-4-26B-A4B {text}", "gemma-4-E2B"))),
        Model(f"Llama-4-Scout-17B-16E {CHUNKED} {text} {scout}", (NGRAM,)),
        Model(f"Qwen3-Next-80B-A3B -tp 4 {overrides(num_hidden_layers=8, num_experts=16)}", (MTP, NGRAM), True),
        Model(f"Qwen3.5-27B -tp {chance.choice((1, 2, 4))} {text}", (MTP,), True),
        Model(f"Falcon-H1-0.5B {overrides(num_hidden_layers=2)}", (), True),
        Model("granite-4.0-h-tiny", (NGRAM,), True),
        Model("LFM2.5-350M", (), True),
        Model(
            f"Kimi-Linear-48B-A3B --trust-remote-code {'-tp 4' if is_027 or not dcp else dcp}",
            (),
            True,
            on_ascend=False,
        ),
        Model(f"Jamba-v0.1 -tp 4 {overrides(num_hidden_layers=8)}", (), True, on_ascend=False),
        Model(f"Mamba-Codestral-7B {overrides(num_hidden_layers=2)}", (), True, on_ascend=False),
    ]
    chance.shuffle(models)
    return [model for model in models if model.on_ascend or not engine.startswith("ascend")]


def settings_for(model: Model, engine: str, longest: int, offloads: bool) -> list[Setting]:
    old, ascend = engine != NEWEST, engine.startswith("ascend")
    drafts = [draft | {"num_speculative_tokens": count} for draft in model.drafts for count in (1, 2, 4)]
    return [
        (1, "--max-model-len", [longest]),
        (1, "--max-num-seqs", [2, 4, 8, 16, 16, 32]),
        (0.5, "--max-num-batched-tokens", [200, 512, 1000, 2048, 2048, 4096]),
        (0.3 * ("--block-size" not in model.words), "--block-size", [16, 32, 128, 256]),
        (1 * ((old or offloads) and model.has_state), "--enable-prefix-caching", []),
        (0.6 * (old and model.has_state), "--mamba-cache-mode", ["align", "all"]),
        (0.25 * (model.has_state and not ascend), "--prefix-match-unit", [16, 64]),
        (0.15 * (model.has_state and not old), "--enable-mamba-shared-prefix-checkpoint", []),
        (0.06 * (not offloads), "--no-enable-prefix-caching", []),
        (0.08, "--no-enable-chunked-prefill", []),
        (0.25, "--no-async-scheduling", []),
        (0.06 * (not old), "--async-scheduling-depth", [3]),
        (0.12, "--pipeline-parallel-size", [2]),
        (0.45 * bool(drafts), "--speculative-config", drafts),
        (0.12 * (not ascend), "--watermark", [0.02, 0.1, 0.3]),
        (0.15, "--no-scheduler-reserve-full-isl", []),
        (0.15, "--long-prefill-token-threshold", [300, 512, 1024]),
        (0.15 * (not old), "--long-prefill-token-threshold-adaptive", []),
        (0.5 * (not old), "--pp-microbatch-min-tokens", [0, 128, 512]),
        (0.08 * (not old), "--cache-aware-admission-window", [4, 32]),
        (0.05 * (not old), "--max-num-active-seqs", [2]),
        (0.05 * (not old), "--max-num-scheduled-tokens", [150]),
        (0.05, "--disable-hybrid-kv-cache-manager", []),
    ]


def draw_start(chance: random.Random, model: Model, options: argparse.Namespace, folder: Path) -> tuple[Case, int]:
    """Also its longest request. Raises Rejected for flags that do not go together."""
    engine, longest = options.engine, chance.choice((4096, 8192, 8192) if model.has_state else (2048, 4096))
    longest *= model.scale
    base, drawn = (
        Case.parse(model.words),
        draw_settings(chance, "", settings_for(model, engine, longest, options.offload)),
    )
    case = Case(base.model, base.variables, [*base.flags, *drawn.flags, "--kv-cache-memory-bytes", "8G"])

    def planned() -> Json:
        result = inspect(options.kvatlas, engine, case, folder)
        if not result["summary"]["starts"]:
            raise Rejected
        return dict(result)

    result = planned()
    summary = result["summary"]
    blocks = math.ceil(summary["num_blocks"] / summary["max_concurrency"] * chance.choice((1, 1, 1, 1.3, 2, 5))) + 2
    case.flags.extend(["--num-gpu-blocks-override", str(blocks)])
    interval = math.lcm(*(group["demand"]["tokens_per_block"] for group in result["groups"])) * chance.choice(
        (1, 2, 4, 8)
    )
    if chance.random() < 0.45:
        if engine != NEWEST:
            case.variables["VLLM_PREFIX_CACHE_RETENTION_INTERVAL"] = str(chance.choice((0, interval)))
        else:
            case.flags.extend(["--prefix-cache-retention-interval", str(chance.choice((None, interval)))])
    if options.offload:
        block_gib = summary["planned_bytes"] / summary["num_blocks"] / 2**30
        case.flags.extend(["--kv-offloading-size", f"{blocks * block_gib * chance.choice((0.3, 1.5, 4, 16)):.3g}"])
    planned()
    return case, longest


def draw_load(chance: random.Random, longest: int, crowded: bool) -> Load:
    recipe = Recipe(
        seed=chance.randrange(10000),
        requests=chance.choice((30, 40, 60)),
        longest=chance.choice((longest // (2 if crowded else 8), longest // 3, longest - 1, longest + 100)),
        reply=chance.choice((150, 400, 800) if crowded else (4, 40, 150)),
        threads=chance.choice((2, 4, 8)),
        echo=int(chance.random() < 0.4),
    )
    return Load(str(recipe), chance.choice((1, 16, 16, 50, 256)), chance.choice((6, 16, 40) if crowded else (1, 2, 4)))


def draw_cases(options: argparse.Namespace, folder: Path) -> Iterator[str]:
    """Each model in turn."""
    chance = random.Random(f"{options.engine} {options.seed}")
    while True:
        for model in draw_models(chance, options.engine):
            for _ in range(20):
                try:
                    case, longest = draw_start(chance, model, options, folder)
                except Rejected:
                    continue
                for _ in range(options.loads):
                    load = draw_load(chance, longest, crowded=chance.random() < 0.55)
                    yield Case(case.model, case.variables, case.flags + load.flags()).line()
                break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kvatlas", type=Path)
    parser.add_argument("engine")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--loads", type=int, default=2, help="for each start of the engine, which is the slow part")
    parser.add_argument("--offload", action="store_true", help="give each a host cache")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_models(GOLDENS / "models.json", Path(folder))
        for line in islice(draw_cases(options, Path(folder)), options.count):
            print(line)


if __name__ == "__main__":
    main()
