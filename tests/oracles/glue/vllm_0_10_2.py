"""The glue for vLLM 0.10.2. Its parser, config checks, model classes, planner and allocator all run as they are."""

from __future__ import annotations

import contextlib
import copy
import importlib
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock, patch

import torch

from oracles.glue.lookup import flag_parser, make_config
from oracles.glue.machine import META, CompiledOperators, stub_modules
from oracles.glue.ranks import on_stage
from oracles.glue.release import Stage

REFUSALS = {
    "falls_back_to_v0": r"the V0 engine$",
    "not_enough_memory": r"\((?P<needed_gib>[\d.]+) GiB KV cache is needed(.*length is (?P<longest>\d+))?",
    "max_model_len_too_large": r"greater than the derived max_model_len",
    "heads_not_divisible_by_tp": r"Total number of attention heads",
    "mamba_groups_not_divisible_by_tp": r"num_groups must equal 1",
    "not_divisible_by_tp": r"\d is not divisible by|AssertionError: assert.*(heads|tp_size|world_size) %|% \S*tp_size",
    "block_size_unsupported": r"Block size must be a multiple",
    "state_dtype_unsupported": r"fp32 state for",
    "hybrid_manager_required": r"^unify_hybrid_kv_cache_specs",
    "pipeline_stages_disagree": r"^unify_kv_cache_configs",
    "page_sizes_differ": r"^get_kv_cache_config: NotImplementedError",
    "pipeline_unsupported": r"Pipeline parallelism is not supported|'(Lfm2ForCausalLM|PPMissingLayer)' object has no",
    "dcp_unsupported": r"dcp_size|DCP ",
    "dtype_unsupported": r"not support float16|not supported for quantization method|fp8_e5m2 kv-cache is not",
    "backend_unsupported": r"(Attention|Impl) does not support|^validate_head_size|Sinks are only|cross-attention",
    "flags_conflict": (
        r"Disabling sliding window is not|without speculative model|Mamba with speculative|Number of experts in the"
        r"|max_num_batched_tokens \(|Fail to determine whether the layout|when CPU weight offloading"
    ),
    "model_unsupported": r"Model architectures .* are not supported|KeyError: '(beta_fast|original_max_position)",
}
GROUP_KINDS = {
    "FullAttentionSpec": "full",
    "SlidingWindowSpec": "sliding_window",
    "ChunkedLocalAttentionSpec": "chunked_local",
    "CrossAttentionSpec": "cross",
    "MambaSpec": "mamba",
}
# Config classes that live in a model's repository, and of which vLLM keeps a copy.
COPIED_CONFIGS = {"nemotron_h": "nemotron_h.NemotronHConfig", "arctic": "arctic.ArcticConfig"}


def load(architectures: set[str]) -> None:
    os.environ["VLLM_CONFIGURE_LOGGING"] = "0"
    stub_modules(f"vllm.{name}" for name in ("_C", "_moe_C", "_flashmla_C"))
    stub_modules(f"vllm.vllm_flash_attn.{name}" for name in ("_vllm_fa2_C", "_vllm_fa3_C", "ops.triton.rotary"))
    stub_modules(f"flashinfer{part}" for part in ("", ".decode", ".prefill", ".utils"))
    stub_modules(["cv2"])
    patch("torch.fx.experimental._config.meta_nonzero_assume_all_nonzero", True).start()  # For a log line on experts.

    def replace(target: str, value: Any) -> None:
        patch(f"vllm.{target}", value, create=True).start()

    replace("platforms.builtin_platform_plugins", {"cuda": lambda: "vllm.platforms.cuda.NonNvmlCudaPlatform"})
    replace("utils.cuda_device_count_stateless", lambda: 4096)
    replace("utils.get_cpu_memory", lambda: 1 << 42)
    replace("utils.get_open_ports_list", lambda count: [0] * count)
    replace("utils.is_pin_memory_available", lambda: False)
    replace("utils.flashinfer.has_nvidia_artifactory", lambda: True)  # It would ask a server for Blackwell's kernels.
    replace("triton_utils.tl", MagicMock())
    replace("triton_utils.tldevice", MagicMock())
    importlib.import_module("vllm._custom_ops")  # First, because it would register a fake for each operator it finds.
    torch.ops._C = CompiledOperators()
    replace("model_executor.models.registry._run_in_subprocess", lambda inspect: inspect())
    replace("model_executor.model_loader.get_model_loader", lambda _: SimpleNamespace(load_model=build_model))
    # These hold no cache, and would take gigabytes of host memory, a tokenizer and a compiler.
    replace("v1.worker.gpu_model_runner.InputBatch", MagicMock())
    replace("v1.worker.gpu_model_runner.MultiModalBudget", MagicMock())
    replace("v1.worker.gpu_model_runner.NgramProposer", MagicMock())
    replace("model_executor.models.utils.set_cpu_offload_max_bytes", MagicMock())  # Meta weights cannot be copied.
    replace("multimodal.MULTIMODAL_REGISTRY.get_encdec_max_encoder_len", encoder_tokens)

    # Whatever is imported now, no case has to import again.
    from vllm.model_executor.models import ModelRegistry

    for module in ("v1.engine.core", "compilation.backends", "v1.attention.backends.mla.flashmla"):
        importlib.import_module(f"vllm.{module}")
    importlib.import_module("vllm.model_executor.layers.quantization").get_quantization_config("fp8")
    for name in architectures & set(ModelRegistry.models):
        with contextlib.suppress(Exception):  # The case that needs it will say why.
            ModelRegistry.models[name].load_model_cls()
    flag_parser()


def encoder_tokens(model_config: Any) -> Any:
    from vllm.multimodal import MULTIMODAL_REGISTRY

    return MULTIMODAL_REGISTRY._create_processing_info(model_config, tokenizer=None).get_num_audio_tokens()


def build_model(vllm_config: Any, model_config: Any) -> Any:
    from vllm.model_executor.model_loader import utils

    with utils.set_default_torch_dtype(model_config.dtype), META:
        return utils.initialize_model(vllm_config, model_config=model_config)


def stand_in_for_remote_code(model: Path) -> None:
    """A type that only its repository defines gets vLLM's copy of its class, or else a class without defaults."""
    from transformers import CONFIG_MAPPING, PretrainedConfig
    from vllm.transformers_utils import config, configs

    kind = json.loads((model / "config.json").read_text())["model_type"]
    if kind in CONFIG_MAPPING or kind in config._CONFIG_REGISTRY:
        return
    configs.StandIn = PretrainedConfig
    if kind in COPIED_CONFIGS:
        module, name = COPIED_CONFIGS[kind].split(".")
        configs.StandIn = getattr(importlib.import_module(f"{configs.__name__}.{module}"), name)
    config._CONFIG_REGISTRY[kind] = "StandIn"


def make_runner(config: Any, stage: int) -> Any:
    from vllm.v1.worker.gpu_model_runner import GPUModelRunner

    with on_stage(config, stage):
        runner = GPUModelRunner(config, META)
        runner.model = build_model(config, config.model_config)
        if hasattr(runner, "drafter"):
            runner.drafter.load_model(runner.model)
    return runner


def read_stage(runner: Any, plan: Any, logged: dict[str, Any]) -> Stage:
    from vllm.model_executor.models.utils import extract_layer_index

    groups = [
        {
            "kind": GROUP_KINDS[type(group.kv_cache_spec).__name__],
            "layers": [extract_layer_index(name) for name in group.layer_names],
            "page_size_bytes": group.kv_cache_spec.page_size_bytes,
        }
        for group in plan.kv_cache_groups
    ]
    tensors = [
        (extract_layer_index(name), tensor)
        for name, layer in runner.compilation_config.static_forward_context.items()
        for tensor in torch.utils._pytree.tree_leaves(getattr(layer, "kv_cache", []))
        if tensor.dim() > 1  # A layer without a cache keeps an empty placeholder.
    ]
    figures = {
        "block_size": runner.cache_config.block_size,
        "num_blocks": plan.num_blocks,
        "max_model_len": runner.max_model_len,
    }
    draft = getattr(getattr(runner, "drafter", None), "model", None)
    models = torch.nn.ModuleList([runner.model, draft if isinstance(draft, torch.nn.Module) else None])
    return Stage(figures | logged, groups, list(models.parameters()), tensors)


def logged_figures(log: MagicMock) -> Iterator[dict[str, Any]]:
    """One pair for each stage that has a cache, from the arguments of the two log lines."""
    tokens = None
    for call in log.info.call_args_list:
        if call.args[0].startswith("GPU KV cache size"):
            tokens = int(call.args[1].replace(",", ""))
        elif call.args[0].startswith("Maximum concurrency"):
            yield {"kv_cache_tokens": tokens, "max_concurrency": round(call.args[2], 6)}


def start(model: Path, flags: list[str], budgets: list[int]) -> list[Stage]:
    from vllm import envs
    from vllm.platforms import current_platform
    from vllm.v1.engine.core import EngineCore

    logging.disable(logging.CRITICAL)
    current_platform.get_device_capability.cache_clear()  # The card may differ from the one that `load` saw.
    stand_in_for_remote_code(model)
    try:
        config = make_config(model, flags)
    finally:
        if not envs.VLLM_USE_V1:  # From that choice on, even its refusals are V0's.
            raise NotImplementedError("the V0 engine")

    runners = [make_runner(copy.deepcopy(config), i) for i in range(config.parallel_config.pipeline_parallel_size)]
    plans: list[Any] = []
    executor = SimpleNamespace(
        get_kv_cache_specs=lambda: [runner.get_kv_cache_spec() for runner in runners],
        determine_available_memory=lambda: budgets or [config.cache_config.kv_cache_memory_bytes] * len(runners),
        initialize_from_config=plans.extend,
    )
    with patch("vllm.v1.core.kv_cache_utils.logger") as log:
        EngineCore._initialize_kv_caches(SimpleNamespace(model_executor=executor), config)

    logged = logged_figures(log)
    stages = []
    for index, (runner, plan) in enumerate(zip(runners, plans)):
        with on_stage(runner.vllm_config, index), META:
            runner.initialize_kv_cache(plan)
        figures = next(logged) if plan.kv_cache_groups else {"kv_cache_tokens": None, "max_concurrency": None}
        stages.append(read_stage(runner, plan, figures))
    return stages
