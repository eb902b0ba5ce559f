"""Tells the errors with which a real start would end from those that the stand-ins cause."""

from __future__ import annotations

import re
import traceback
from pathlib import Path

from oracles.cases import Json

LONGEST = 240
# kvatlas's name for a refusal, and patterns for "file function: exception: message". The first that matches counts.
REFUSALS = {
    "not_enough_memory": [
        r"leave no GPU memory|Not enough memory\.|leaves no room for the full KV",
        "cannot fit ONE worst-case request|cannot serve one request",
    ],
    "state_pool_too_small": ["state cache is too small|Not enough GPU memory for hybrid"],
    "window_pool_too_small": ["validate_swa_pool_size: ValueError"],
    "flag_rejected": ["ArgumentError|should be in range|speculative algorithms are supported for"],
    "max_model_len_too_large": ["_derive_context_length: ValueError"],
    "architecture_unsupported": [
        "has no SGlang implementation|are not supported for now|Cannot find model module",
        "^model_config.py __init__: TypeError: 'NoneType' object is not subscriptable",  # The config names none.
        "^config.py parse: AmbiguousGlobalPerLayerAttributeError",  # With the transformers that the release pins.
        "load_mistral_config: StrictDataclassFieldValidationError.*'sliding_window'",  # A list of windows.
        "'Conv2d' object has no attribute 'num_embeddings'",  # A vision tower that falls back to transformers.
    ],
    "card_unsupported": ["is not supported for the current GPU"],
    "pipeline_unsupported": [
        "check_pipeline_parallel_compat|is_first_rank and|Pipeline Parallel is not",
        "'PPMissingLayer' object has no attribute",  # The model ties its head to embeddings of another stage.
    ],
    "heads_not_divisible_by_tp": [
        r"AssertionError: assert (self\.)?(total_)?num_heads % .* == 0",
        r"num_heads \(\d+\) must be divisible",
    ],
    "not_divisible_by_tp": [
        r"is not divisible by \d|does not divide num_groups|assert .*kv_heads.* == 0",
        "does not support tensor parallel yet",
    ],
    "kv_cache_dtype_unsupported": [
        r"--kv-cache-dtype[= ]\w+ (requires|on SM)|only supports (kv-cache-dtype|.* kv_cache_dtype)",
        "_v4_kv_cache_dtype: AssertionError|FP4 KV cache does not yet support|assert self.store_dtype == torch.uint8",
        "handle_kv4_compatibility: ValueError: SM100 native NVFP4",
    ],
    "backend_unsupported": [
        r"^(?!.*(PD disaggregation|no_buffer))\w+_hook.py .*(requires one of|attention.backend|NVFP4 prefill)",
        r"backend is only supported on|only supports decoding|--dsv4-attn-backend \w+ (requires|does not)",
        "is required for Llama4 model|backend only supports topk = 1|_deterministic_attention_backend: ValueError",
    ],
    "flags_conflict": [
        # No stand-in takes part in resolving the flags, so whatever a hook asserts is the engine's own refusal.
        r"^(\w+_hook|overrides|server_args).py \w+: (Value|Assertion)Error",
        "_handle_eagle_family: TypeError",  # Only some of the tree's three figures are given.
        "unified-memory only supports|Lazy extra buffer requires overlap|Params dtype should be",
        "unified storage needs a FULL virtual-id owner|this draft cannot fuse",
        "has no attribute '(get_embed_and_head|set_eagle3_layers_to_capture)'",  # A model that takes no draft.
    ],
}


def name_refusal(error: Exception) -> Json:
    """An error that no pattern knows is a `failure`: someone has to read whether a real card would have it too."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((frame for frame in reversed(frames) if "/sglang/srt/" in frame.filename), frames[-1])
    message = " ".join((str(error) or frame.line or "").split())
    text = f"{Path(frame.filename).name} {frame.name}: {type(error).__name__}: {message}"[:LONGEST]
    for name, patterns in REFUSALS.items():
        if re.search("|".join(patterns), text):
            return {"refusal": name, "message": text}
    return {"failure": f"line {frame.lineno} of {text}"}
