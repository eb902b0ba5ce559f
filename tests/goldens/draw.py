"""Prints random crossings of models and flags, as cases for oracle.py."""

from __future__ import annotations

import argparse
import json
import random
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cases import add_models_option, write_models
from check import Rejected, inspect

BACKENDS = "FLASHINFER FLASHINFER TRITON_ATTN_VLLM_V1 FLASH_ATTN FLASH_ATTN_VLLM_V1 FLEX_ATTENTION TREE_ATTN XFORMERS"
LATENT_BACKENDS = "FLASHMLA TRITON_MLA CUTLASS_MLA FLASH_ATTN_MLA FLASHINFER_MLA"
CONNECTORS = [{"kv_connector": name, "kv_role": "kv_both"} for name in ("NixlConnector", "SharedStorageConnector")]
OVERRIDES = [
    {"num_hidden_layers": 6},
    {"num_key_value_heads": 2},
    {"head_dim": 96},
    {"max_position_embeddings": 50000},
    {"sliding_window": 1000},
    {"sliding_window": None},
]
SCALINGS = [
    {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 8192},
    {"rope_type": "linear", "factor": 1.5},
    {"rope_type": "dynamic", "factor": 2},
]
SPECULATIONS = [{"method": "ngram", "num_speculative_tokens": 3}, {"num_speculative_tokens": 2}]

# The chance of each, its name, and its values. A switch has none.
SETTINGS: list[tuple[float, str, Sequence[object]]] = [
    (0.15, "VLLM_ATTENTION_BACKEND", BACKENDS.split()),
    (0.20, "VLLM_KV_CACHE_LAYOUT", ["HND", "HND", "NHD"]),
    (0.10, "VLLM_ALLOW_LONG_MAX_MODEL_LEN", [1]),
    (0.20, "VLLM_ALLOW_CHUNKED_LOCAL_ATTN_WITH_HYBRID_KV_CACHE", [1]),
    (0.10, "VLLM_MLA_DISABLE", [1]),
    (0.12, "--accelerator", ["a100", "b200", "l40s"]),
    (0.60, "--tensor-parallel-size", [2, 2, 2, 3, 4, 4, 4, 5, 6, 8, 8, 8, 12, 16, 16, 32]),
    (0.25, "--pipeline-parallel-size", [2, 2, 3, 4]),
    (0.03, "--decode-context-parallel-size", [2, 4]),
    (0.03, "--data-parallel-size", [2, 4]),
    (0.03, "--enable-expert-parallel", []),
    (0.15, "--dtype", ["half", "float16", "bfloat16", "float32"]),
    (0.20, "--kv-cache-dtype", ["fp8", "fp8", "fp8_e4m3", "fp8_e5m2"]),
    (0.10, "--mamba-cache-dtype", ["float32"]),
    (0.15, "--mamba-ssm-cache-dtype", ["float32"]),
    (0.25, "--block-size", [1, 8, 16, 32, 32, 64, 64, 128, 128]),
    (0.40, "--max-model-len", [300, "1k", "2K", 4097, "8K", "25.6k", "32K", "200k"]),
    (0.20, "--max-num-batched-tokens", [512, "2k", "4K", 20000]),
    (0.05, "--max-num-seqs", [1, 64, 1024]),
    (0.06, "--num-gpu-blocks-override", [1, 2, 100, 5000]),
    (0.10, "--disable-hybrid-kv-cache-manager", []),
    (0.06, "--disable-sliding-window", []),
    (0.03, "--no-enable-prefix-caching", []),
    (0.03, "--no-enable-chunked-prefill", []),
    (0.03, "--runner", ["pooling"]),
    (0.02, "--quantization", ["fp8"]),
    (0.01, "--cpu-offload-gb", [4]),
    (0.07, "--kv-transfer-config", CONNECTORS),
    (0.10, "--hf-overrides", OVERRIDES),
    (0.05, "--rope-scaling", SCALINGS),
    (0.05, "--speculative-config", SPECULATIONS),
]
# Mixed in for a config that has the key, as they mean little to other models.
SETTINGS_BY_KEY: dict[str, list[tuple[float, str, Sequence[object]]]] = {
    "kv_lora_rank": [
        (0.6, "--tensor-parallel-size", [4, 8, 16]),
        (0.4, "VLLM_ATTENTION_BACKEND", LATENT_BACKENDS.split()),
        (0.4, "--decode-context-parallel-size", [2, 4]),
    ],
    "num_nextn_predict_layers": [(0.2, "--speculative-config", SPECULATIONS)],
}


def draw_case(chance: random.Random, kvatlas: str, model: Path) -> str:
    config = json.loads((model / "config.json").read_text())
    settings = SETTINGS + [setting for key, more in SETTINGS_BY_KEY.items() if key in config for setting in more]
    chosen: dict[str, list[str]] = {}
    for share, name, values in settings:
        if chance.random() < share:
            picks = [chance.choice(values)] if values else []
            chosen[name] = [json.dumps(pick) if isinstance(pick, dict) else str(pick) for pick in picks]
    variables = {name: values[0] for name, values in chosen.items() if name.isupper()}
    flags = [word for name, values in chosen.items() if name not in variables for word in (name, *values)]
    budget = ["--kv-cache-memory-bytes", str(chance.randrange(1 << 28, 64 << 30))]

    # kvatlas only aims these at the edges; the answers are still the engine's.
    try:
        result = inspect([kvatlas, "inspect", str(model), *flags, *budget, "--format=json"], variables, 0)
        layers = [stage["layers"] for stage in result["plan"]["stages"]]
        if len(layers) > 1 and chance.random() < 0.3:
            cuts = [0, *sorted(chance.sample(range(1, sum(layers)), len(layers) - 1)), sum(layers)]
            variables["VLLM_PP_LAYER_PARTITION"] = ",".join(str(end - first) for first, end in zip(cuts, cuts[1:]))
        if len(layers) > 1 and chance.random() < 0.3:
            budget = ["--available-gib", ",".join(str(chance.randrange(100, 4000) / 100) for _ in layers)]
        elif (needed := result["summary"]["needed_bytes"]) and chance.random() < 0.25:
            budget[1] = str(chance.choice([needed, needed, needed - 1, needed // 3]))
    except Rejected:
        pass
    return shlex.join([model.name, *(f"{name}={value}" for name, value in variables.items()), *flags, *budget])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kvatlas")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=300)
    add_models_option(parser)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as root:
        write_models(options.models, Path(root))
        models = sorted(Path(root).iterdir())
        for _ in range(options.count):
            print(draw_case(chance, options.kvatlas, chance.choice(models)))


if __name__ == "__main__":
    main()
