"""Prints random crossings of models and flags for the Ascend or the TPU engines, as cases for oracles/layouts.py."""

from __future__ import annotations

import argparse
import json
import random

from oracles.cases import add_models_option, read_models
from oracles.draws.settings import Setting, draw_settings


def connectors(*names: str) -> list[object]:
    return [{"kv_connector": name, "kv_role": "kv_consumer"} for name in names]


COMMON: list[Setting] = [
    (0.60, "--tensor-parallel-size", [2, 2, 2, 3, 4, 4, 4, 8, 8, 16]),
    (0.15, "--dtype", ["half", "bfloat16", "float32"]),
    (0.15, "--mamba-ssm-cache-dtype", ["float32"]),
    (0.25, "--block-size", [16, 32, 64, 128, 256, 1024, 2048]),
    (0.55, "--max-model-len", [300, "1k", "2K", 4097, "8K", "25.6k", "32K", "auto"]),
    (0.20, "--max-num-batched-tokens", [512, "4K", 20000]),
    (0.20, "--max-num-seqs", [1, 16, 64, 512]),
    (0.06, "--num-gpu-blocks-override", [100, 5000]),
    (0.08, "--disable-hybrid-kv-cache-manager", []),
    (0.15, "--no-enable-prefix-caching", []),
    (0.10, "--enable-prefix-caching", []),
    (0.08, "--no-enable-chunked-prefill", []),
    (0.08, "--no-async-scheduling", []),
    (0.05, "--speculative-config", [{"method": "ngram", "num_speculative_tokens": 3}]),
]
OWN: dict[str, list[Setting]] = {
    "ascend": [
        (0.10, "VLLM_KV_CACHE_LAYOUT", ["HND", "NHD"]),
        (0.15, "--pipeline-parallel-size", [2, 3]),
        (0.05, "--decode-context-parallel-size", [2]),
        (0.04, "--kv-cache-dtype", ["fp8", "fp8_e4m3"]),
        (0.20, "--kv-transfer-config", connectors("AscendStoreConnector", "MooncakeConnectorV1")),
    ],
    "tpu": [
        (0.20, "--accelerator", ["tpu-v5e", "tpu-v5p"]),
        (0.25, "--kv-cache-dtype", ["fp8", "fp8", "fp8_e4m3", "fp8_e5m2"]),
        (0.03, "--kv-transfer-config", connectors("NixlConnector")),
    ],
}
# Hybrids are few among the models, but have most of the rules.
HYBRID_KEYS = ("linear_conv_kernel_dim", "mamba_d_state", "sliding_window_pattern", "kv_lora_rank")


def draw_case(chance: random.Random, model: str, settings: list[Setting]) -> str:
    budget = (1, "--kv-cache-memory-bytes", range(1 << 30, 48 << 30))
    return draw_settings(chance, model, [budget, *settings]).line()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=OWN)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=60)
    add_models_option(parser)
    options = parser.parse_args()
    configs = read_models(options.models)
    weights = [4 if any(key in json.dumps(config) for key in HYBRID_KEYS) else 1 for config in configs.values()]
    chance = random.Random(options.seed)
    for model in chance.choices(list(configs), weights, k=options.count):
        print(draw_case(chance, model, COMMON + OWN[options.platform]))


if __name__ == "__main__":
    main()
