"""Random set-ups and loads for running.py."""

from __future__ import annotations

import json
import math
import random
import re
import shlex

from oracles.cases import Json, release_of

CHUNKED = "VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE=1"


def overrides(**keys: object) -> str:
    return "--hf-overrides " + shlex.quote(json.dumps(keys, separators=(",", ":")))


def speculation(method: str, tokens: int) -> str:
    keys: Json = {"method": method, "num_speculative_tokens": tokens}
    keys |= {"prompt_lookup_max": 4} if method == "ngram" else {}
    return "--speculative-config " + shlex.quote(json.dumps(keys, separators=(",", ":")))


def draw_model(chance: random.Random, release: tuple[int, ...]) -> tuple[str, str | None]:
    """A model with few layers, so that it starts quickly, and its way to speculate."""
    window, chunk = chance.choice((128, 257, 1024, 4096)), chance.choice((512, 2048, 8192))
    text = "--language-model-only" if release >= (0, 17) else """--limit-mm-per-prompt '{"image":0}'"""
    scout = overrides(text_config={"num_hidden_layers": 4, "attention_chunk_size": chunk, "num_local_experts": 2})
    models: list[tuple[str, str | None]] = [
        (f"Llama-3.2-1B {overrides(num_hidden_layers=2)}", "ngram"),
        (f"DeepSeek-V2-Lite {chance.choice(('', '-tp 2 -dcp 2 '))}{overrides(num_hidden_layers=2)}", None),
        (f"gpt-oss-20b {overrides(num_hidden_layers=4)}", "ngram"),
        (f"Mistral-7B-v0.1 {overrides(num_hidden_layers=2, sliding_window=window)}", "ngram"),
        (f"gemma-3-1b-it {overrides(num_hidden_layers=6, sliding_window=window)}", "ngram"),
        (f"Qwen3-Next-80B-A3B -tp 4 {overrides(num_hidden_layers=8, num_experts=16)}", "qwen3_next_mtp"),
        (f"Falcon-H1-0.5B {overrides(num_hidden_layers=2)}", None),
        ("LFM2.5-350M", None),
    ]
    if release >= (0, 19):
        models += [
            (f"Llama-4-Scout-17B-16E {CHUNKED} {text} {scout}", None),
            (f"Llama-4-Scout-17B-16E {CHUNKED} {text} {scout}", None),
            (f"Qwen3.5-35B-A3B -tp {chance.choice((1, 2, 4))} {text}", "mtp"),
            (f"gemma-4-26B-A4B {text}", None),
            ("Kimi-Linear-48B-A3B -tp 4 --trust-remote-code", None),
        ]
    return chance.choice(models)


def draw_case(chance: random.Random, engine: str) -> tuple[int, str]:
    """The longest request, and the case."""
    release = release_of(engine)
    model, method = draw_model(chance, release)
    longest = chance.choice((4096, 8192, 16384, 32768))
    longest = min(longest, 16384) if model.startswith("Falcon") else longest
    batch = chance.choice((2048, 2048, 4096, 8192, 8192, 16384))
    pipelined = chance.random() < 0.15
    flags = (
        (0.3, (0,), chance.choice(("--enable-prefix-caching", "--no-enable-prefix-caching"))),
        (0.25, (0, 14), "--no-async-scheduling"),
        (0.08, (0, 35), "--async-scheduling-depth 3"),
        (1 if pipelined else 0, (0,), "-pp 2"),
        (0.3 if method and not pipelined else 0, (0,), speculation(method or "", chance.choice((1, 2, 4)))),
        (0.12, (0, 24), f"--watermark {chance.choice((0.02, 0.1, 0.3))}"),
        (0.12, (0, 19), "--no-scheduler-reserve-full-isl"),
        (0.12, (0,), f"--long-prefill-token-threshold {chance.choice((512, 1024, 2048))}"),
    )
    words = [model, f"--max-model-len {longest} --max-num-batched-tokens {batch} --max-num-seqs 2"]
    words += [flag for odds, since, flag in flags if chance.random() < odds and release >= since]
    return longest, " ".join([*words, "--kv-cache-memory-bytes 17179869184"])


def draw_loads(chance: random.Random, longest: int, case: str) -> list[Json]:
    """Lengths, each with a pool of about so many requests: so few that the first still runs when the last starts."""
    batch = int(re.findall(r"batched-tokens (\d+)", case)[0])

    def between(low: float, high: float) -> float:
        return math.exp(chance.uniform(math.log(low), math.log(high)))

    lengths = (round(between(100, 2000)), round(between(2000, longest)), chance.choice((longest, longest // 2)))
    return [{"length": each, "about": between(4, max(5, min(100, 70 * batch / each)))} for each in lengths]
