"""Prints random launches of SGLang, as cases for oracles/sglang/layouts.py. Most are ones that a user might try."""

from __future__ import annotations

import argparse
import json
import random
import re
from dataclasses import dataclass

from oracles.cases import Json, add_models_option, read_drafts, read_models, release_of
from oracles.draws.settings import Setting, draw_settings

CARDS = ["h100"] * 6 + ["b200"] * 5 + ["rtx-4090"] * 2 + ["h200", "a100", "rtx-pro-6000"]
# By model_type: what SGLang needs in place of the repository's own code or config.
OVERRIDES = {
    "exaone4": {"sliding_window_pattern": "LLLG"},
    "mimo_v2_flash": {"rope_parameters": {"rope_type": "default", "rope_theta": 5000000}},
}
# By model_type: SGLang refuses these, whatever the flags.
NOT_LOADED = ["bamba", "bloom", "falcon", "jamba", "minimax_m1", "mpt", "plamo2", "zamba2"]
COMMON: list[Setting] = [
    (0.25, "--page-size", [1, 16, 16, 32, 64, 64, 128, 256]),
    (0.25, "--context-length", [2048, 4096, 8192, 32768, 32768, "16Ki", 131072]),
    (0.10, "SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN", [1]),
    (0.30, "--max-running-requests", [8, 16, 32, 48, 64, 100, 256, 1024]),
    (0.10, "--max-total-tokens", [4096, 20000, 65536, 1000000]),
    (0.20, "--chunked-prefill-size", [-1, 1024, 2048, 4096, 16384, 32768]),
    (0.10, "--mem-fraction-static", [0.7, 0.85, 0.92]),
    (0.20, "--disable-radix-cache", []),
    (0.12, "--disable-overlap-schedule", []),
    (0.05, "--cuda-graph-max-bs-decode", [8, 64, 384]),
    (0.04, "--enable-torch-compile", []),
    (0.03, "--enable-deterministic-inference", []),
    (0.04, "--enable-mixed-chunk", []),
    (0.06, "--dtype", ["float16", "bfloat16"]),
    (0.08, "--disaggregation-mode", ["prefill", "decode"]),
    (0.10, "--pp-size", [2, 2, 3, 4]),
]
WINDOWS: list[Setting] = [
    (0.35, "--swa-full-tokens-ratio", [0.05, 0.1, 0.25, 0.5, 1.0]),
    (0.08, "--disable-hybrid-swa-memory", []),
    (0.12, "--enable-unified-memory", []),
]
STATES: list[Setting] = [
    (0.25, "--mamba-full-memory-ratio", [0.2, 0.5, 2, 6]),
    (0.20, "--max-mamba-cache-size", [8, 40, 64, 200, 512]),
    (0.20, "--mamba-ssm-dtype", ["bfloat16", "float16", "float32"]),
    (0.25, "--mamba-radix-cache-strategy", ["no_buffer"] + ["extra_buffer", "extra_buffer_lazy"] * 2),
    (0.12, "--enable-unified-memory", []),
]


@dataclass(frozen=True)
class Traits:
    """Guessed from a config's keys. They only steer the draw."""

    is_latent: bool
    is_sparse: bool
    has_window: bool
    has_state: bool
    has_own_draft: bool
    has_experts: bool

    @staticmethod
    def of(config: Json) -> Traits:
        def has(pattern: str) -> bool:
            return re.search(pattern, json.dumps(config)) is not None

        return Traits(
            is_latent=has(r'kv_lora_rank": \d|"model_type": "(deepseek|glm_moe_dsa|glm4_moe_lite|kimi)'),
            is_sparse=has("index_topk|deepseek_v4"),
            has_window=has(
                r'sliding_attention|attention_chunk_size|"model_type": "(gemma[2-4]|gpt_oss|cohere2|mimo_v2|llama4)'
            ),
            has_state=has("mamba|linear_|conv_L_cache|qwen3_5"),
            has_own_draft=has(r'(num_nextn_predict_layers|mtp_num_hidden_layers)": [1-9]|qwen3_next'),
            has_experts=has(r'(n_routed|num|num_local)_experts": [1-9]'),
        )


def attention_settings(traits: Traits, card: str) -> list[Setting]:
    is_blackwell = card == "b200"
    backends = ["triton", "flashinfer", "fa4" if is_blackwell else "fa3"]
    if traits.is_latent:
        backends += ["trtllm_mla", "cutedsl_mla"] if is_blackwell else ["flashmla"]
    else:
        backends += ["trtllm_mha"] * is_blackwell + ["torch_native"]
    formats = ["fp8_e4m3"] * 5 + ["fp8_e5m2", "bf16", "fp4_mx_block16"] + ["nvfp4", "nvfp4", "mxfp8"] * is_blackwell
    return [
        (0.05 if traits.is_sparse else 0.25, "--attention-backend", backends),
        (0.04, "--prefill-attention-backend", backends),
        (0.04, "--decode-attention-backend", backends),
        (0.30, "--kv-cache-dtype", formats),
    ]


def draw_ranks(chance: random.Random, release: str, traits: Traits) -> list[str]:
    ranks = chance.choice([1, 2, 4, 4, 8, 8, 8, 16] if traits.is_latent else [1, 1, 1, 1, 2, 2, 2, 4, 4, 8])
    flags = [chance.choice(["--tp", "--tp-size", "--tensor-parallel-size"]), str(ranks)] * (ranks > 1)
    if ranks > 1 and traits.has_experts and chance.random() < 0.2:
        flags += ["--ep-size", str(ranks)]
    parts = str(chance.choice([part for part in (2, 4, 8, ranks) if part <= ranks]))
    if ranks > 1 and chance.random() < (0.45 if traits.is_latent else 0.15):
        return flags + (
            ["--dp", parts, "--enable-dp-attention"] if release_of(release) < (1,) else ["--attn-dp-size", parts]
        )
    return flags + ["--dp-size", "2"] * (chance.random() < 0.03)


def text_of(config: Json) -> Json:
    return dict(config.get("text_config") or config)


def draw_speculation(chance: random.Random, name: str, models: Json, traits: Traits) -> list[str]:
    def shares(key: str, other: Json) -> bool:
        return key in other and other[key] == text_of(models[name]).get(key)

    ways: list[list[str]] = [["NGRAM"]] + [["NEXTN"], ["EAGLE"]] * 3 * traits.has_own_draft
    for path, draft in read_drafts().items():
        if draft.get("architectures") == ["LlamaForCausalLMEagle3"] and shares("hidden_size", draft):
            ways += [["EAGLE3", "--speculative-draft-model-path", path]] * 2
    for path, draft in models.items():
        if shares("vocab_size", draft) and path in ("Llama-3.2-1B", "Qwen3-0.6B", "gemma-3-1b-it"):
            ways += [["STANDALONE", "--speculative-draft-model-path", path]]
    if chance.random() > (0.35 if len(ways) > 1 else 0.05):
        return []
    flags = ["--speculative-algorithm", *chance.choice(ways)]
    if "NGRAM" in flags or chance.random() < 0.15:
        return flags
    tree = chance.choice([(3, 1, 4), (3, 1, 4), (1, 1, 2), (2, 1, 3), (5, 1, 6), (3, 2, 6), (5, 4, 8)])
    names = ("num-steps", "eagle-topk", "num-draft-tokens")
    return flags + [word for name, count in zip(names, tree) for word in (f"--speculative-{name}", str(count))]


def draw_case(chance: random.Random, release: str, name: str, models: Json) -> str:
    traits, card = Traits.of(models[name]), chance.choice(CARDS)
    settings = COMMON + attention_settings(traits, card) + WINDOWS * traits.has_window + STATES * traits.has_state
    settings.append((0.05, "--disable-cuda-graph" if release_of(release) < (1,) else "--disable-decode-cuda-graph", []))
    if override := OVERRIDES.get(models[name].get("model_type")):
        settings.append((1, "--json-model-override-args", [override]))
    case = draw_settings(chance, name, settings)
    if "no_buffer" in case.flags and "--disable-overlap-schedule" not in case.flags:
        case.flags.append("--disable-overlap-schedule")
    case.flags.extend(draw_ranks(chance, release, traits) + draw_speculation(chance, name, models, traits))
    if "EAGLE3" in case.flags and chance.random() < 0.9:  # These drafts have a shorter context than their targets.
        case.variables["SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN"] = "1"
    most = 12 << 30 if card == "rtx-4090" else 64 << 30
    budget = chance.randrange(1 << 26, 1 << 30) if chance.random() < 0.06 else chance.randrange(2 << 30, most)
    case.flags.extend(["--accelerator", card, "--kv-cache-memory-bytes", str(budget)])
    return case.line()


def weight_of(config: Json) -> float:
    """A model with a latent cache, or more than one kind of pool, has more rules to get wrong."""
    if config.get("model_type") in NOT_LOADED:
        return 0.25
    traits = Traits.of(config)
    return 4 if traits.is_latent or traits.has_window or traits.has_state else 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="such as 1.0.1")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=200)
    add_models_option(parser)
    options = parser.parse_args()
    chance, models = random.Random(options.seed), read_models(options.models)
    for name in chance.choices(list(models), [weight_of(config) for config in models.values()], k=options.count):
        print(draw_case(chance, options.release, name, models))


if __name__ == "__main__":
    main()
