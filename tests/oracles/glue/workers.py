"""The glue that releases after 0.10.2 share. Their parser, config checks, model classes, worker, planner and allocator
all run as they are; only the card, its driver, the process groups, the profile run and the warm-up stand in."""

from __future__ import annotations

import contextlib
import copy
import importlib
import logging
import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock, patch

import torch

from oracles.glue import refusals
from oracles.glue.lookup import find, flag_parser, make_config, replace, stand_in
from oracles.glue.machine import FIRST_CARD, META, Absent, CompiledOperators, Idle, stub_modules
from oracles.glue.ranks import on_stage
from oracles.glue.reading import Running, extensible_cache, read_stage
from oracles.glue.release import Stage
from oracles.glue.repository import stand_in_for_files, stand_in_for_remote_code
from oracles.glue.virtual_memory import stand_in_for_driver

REFUSALS = refusals.REFUSALS
COMPILED = """_C _C_stable_libtorch _moe_C _moe_C_stable_libtorch _flashmla_C _flashmla_extension_C _deepselect_C
_flashkda_C _rocm_C _qutlass_C vllm_flash_attn._vllm_fa2_C vllm_flash_attn._vllm_fa3_C"""
# These hold no cache, and would take gigabytes of host memory, a tokenizer, a compiler or a peer.
BYSTANDERS = {
    "model_executor.model_loader.utils": "record_metadata_for_reloading",
    "v1.worker.gpu_worker": "report_usage_stats",
    "v1.worker.gpu_model_runner": """InputBatch MultiModalBudget NgramProposer NgramProposerGPU DeviceMemoryProfiler
        set_cpu_offload_max_bytes create_offloader set_offloader get_offloader prepare_communication_buffer_for_model
        KVBlockZeroer initialize_mamba_ssu_backend build_logitsprocs""",
    "v1.worker.gpu.model_runner": """RequestState InputBuffers BlockTables Sampler RejectionSampler PPHandler
        PromptLogprobsWorker StructuredOutputsWorker DraftTokensHandler LoraState KVBlockZeroer DeviceMemoryProfiler
        ModelCudaGraphManager create_offloader set_offloader get_offloader prepare_communication_buffer_for_model
        build_custom_logits_processors log_layer_backends PoolingRunner
        initialize_mamba_ssu_backend register_top_k_top_p_warmups get_ep_all2all_manager""",
}


def stand_in_for_rocm() -> str:
    """The wheel for CUDA holds all of ROCm's Python. AMD's own images also have AITER and FlashAttention."""
    Absent("aiter", "amdsmi", "flash_attn")
    driver: Any = importlib.import_module("amdsmi")
    driver.amdsmi_get_processor_handles.side_effect = OSError  # The engine then asks PyTorch.
    aiter: Any = importlib.import_module("aiter")
    aiter.get_mla_metadata_info_v1.return_value = [(1, torch.int32)] * 6  # The sizes of its scratch tensors.
    return "rocm.RocmPlatform"


def stand_in_for_connector(config: Any, plan: Any = None) -> None:
    """All that runs of a connector is its wish to have every layer in one buffer."""
    mixin = find("v1.worker.kv_connector_model_runner_mixin")
    transfer = config.kv_transfer_config
    if transfer and hasattr(getattr(mixin, "KVConnectorModelRunnerMixin", None), "use_uniform_kv_cache"):
        kind = find("distributed.kv_transfer.kv_connector.factory:KVConnectorFactory").get_connector_class(transfer)
        connector = kind.__new__(kind)
        vars(connector).update(_vllm_config=config, kv_cache_config=plan)
        vars(connector).update(kv_transfer_config=transfer, _kv_transfer_config=transfer)
        mixin.has_kv_transfer_group, mixin.get_kv_transfer_group = lambda: True, lambda: connector


def load(architectures: set[str]) -> None:
    os.environ["VLLM_CONFIGURE_LOGGING"] = "0"
    logging.disable(logging.CRITICAL)
    stub_modules(f"vllm.{name}" for name in COMPILED.split())
    stub_modules(["cv2"])
    for name in ("current_stream", "synchronize", "empty_cache", "graph_pool_handle", "stream"):
        setattr(torch.cuda, name, stand_in)
    torch.cuda.Stream = torch.cuda.Event = Idle
    for name in ("synchronize", "empty_cache", "current_stream"):
        setattr(torch.accelerator, name, stand_in)
    torch.accelerator.current_device_index = lambda: 0
    torch.get_default_device = lambda: META
    torch.compile = lambda function=None, **_: function or (lambda function: function)  # Nothing is run.
    torch.distributions.Distribution.set_default_validate_args(False)  # It would read a meta tensor.

    kind = stand_in_for_rocm() if FIRST_CARD.gcnArchName else "cuda.NonNvmlCudaPlatform"
    # As in a Ray worker: Triton need not find a driver.
    with patch.dict(os.environ, CUDA_VISIBLE_DEVICES="", HIP_VISIBLE_DEVICES=""):
        replace("platforms:builtin_platform_plugins", {"cuda": lambda: f"vllm.platforms.{kind}"})
        # Some releases have looked for a card by now.
        platform = find("platforms:current_platform").__class__ = find("platforms." + kind.replace(".", ":"))
        find("triton_utils")
    replace("utils.torch_utils:PIN_MEMORY", False)
    if FIRST_CARD.gcnArchName:
        platform.get_device_name = classmethod(lambda *_: FIRST_CARD.name)
    platform.device_count = classmethod(lambda _: 4096)
    platform.is_pin_memory_available = classmethod(lambda _: False)
    replace("utils.torch_utils:cuda_device_count_stateless", lambda: 4096)
    replace("utils.mem_utils:get_cpu_memory", lambda: 1 << 42)
    replace("utils.network_utils:get_open_ports_list", lambda count=5: [0] * count)
    replace("utils.flashinfer:has_nvidia_artifactory", lambda: True)  # It would ask NVIDIA's server for kernels.
    importlib.import_module("vllm._custom_ops")  # First, because it would register a fake for each operator it finds.
    torch.library.register_fake = lambda *_, **__: lambda function: function
    torch.ops._C, torch.ops._rocm_C = CompiledOperators(), CompiledOperators()
    torch.ops._flashkda_C = SimpleNamespace(get_workspace_size=lambda *_: 0)
    # These load the driver, or map their peers' memory.
    replace("utils.import_utils:has_humming", lambda: False)
    replace("v1.attention.ops.cp_common:direct_cp_enabled", lambda *_, **__: False)
    replace("model_executor.kernels.linear.cute_dsl.gemm_rs_ar:init_gemm_rs_ar", lambda *_, **__: None)
    replace("model_executor.models.registry:_run_in_subprocess", lambda inspect: inspect())
    loader = SimpleNamespace(load_model=build_model)
    replace("model_executor.model_loader:get_model_loader", lambda _: loader)
    replace("v1.worker.gpu_worker:ensure_kv_transfer_initialized", stand_in_for_connector)
    replace("v1.worker.gpu_worker:Worker._resolve_requested_memory", stand_in)
    replace("v1.worker.gpu.mm.rope:StagedWriteTensor", stand_in)
    replace("v1.worker.gpu.mm.rope:UvaBackedTensor", stand_in)
    replace("v1.worker.gpu.pcp_manager:PCPManager.__init__", lambda *_, **__: None)
    replace("v1.worker.gpu.pcp_manager:PCPManager.set_block_tables", stand_in)
    replace("v1.attention.backends.mla.flashinfer_mla_sparse:prims_ts_sparse_mla_format_error", lambda _: None)
    replace("model_executor.layers.sparse_attn_indexer:has_deep_gemm", lambda: True)
    torch.Event = Idle
    replace("v1.worker.gpu.model_states.mamba_hybrid:MambaHybridModelState.initialize_kv_cache", stand_in)
    for module, names in BYSTANDERS.items():
        for name in names.split():
            replace(f"{module}:{name}", stand_in)

    # Whatever is imported now, no case has to import again.
    for module in ("v1.engine.core", "compilation.backends"):
        find(module)
    find("model_executor.layers.quantization").get_quantization_config("fp8")
    for name in architectures:
        preload(name)
    find("plugins:load_general_plugins")()
    flag_parser()


def preload(architecture: str) -> None:
    with contextlib.suppress(Exception):  # The case that needs it will say why.
        find("model_executor.models:ModelRegistry").models[architecture].load_model_cls()


def build_model(vllm_config: Any, model_config: Any, prefix: str = "", **_: Any) -> Any:
    with find("utils.torch_utils:set_default_torch_dtype")(model_config.dtype), META:
        initialize = find("model_executor.model_loader.utils:initialize_model")
        return initialize(vllm_config, model_config=model_config, prefix=prefix)


def make_worker(config: Any, stage: int) -> Any:
    from vllm.platforms import current_platform

    with on_stage(config, stage):
        worker = find("v1.worker.gpu_worker:Worker")(config, 0, stage * config.parallel_config.tensor_parallel_size, "")
        worker.device = META
        current_platform.check_if_supports_dtype(config.model_config.dtype)
        if manager := find("v1.worker.workspace:init_workspace_manager"):
            manager(META, 1)
        # Releases with only one runner have no such attribute.
        first = not getattr(worker, "use_v2_model_runner", False) and find("v1.worker.gpu_model_runner:GPUModelRunner")
        worker.model_runner = (first or find("v1.worker.gpu.model_runner:GPUModelRunner"))(config, META)
        worker.model_runner.load_model()
        raised = 0
        if update := getattr(type(current_platform), "update_block_size_for_backend", None):
            raised = config.cache_config.block_size if config.model_config.is_hybrid else 0
            update(config)
        # Some releases forget a hybrid's raised size here, and come back to it as they make the pages equal.
        worker.block_size = max(config.cache_config.block_size, raised)
    return worker


def warm_up(worker: Any, budget: int) -> Any:
    """It takes no memory, so measure_kv_cache_blocks would find the whole budget still free."""
    return SimpleNamespace(language_model=0, encoder=0, num_kv_blocks=extensible_cache(worker).blocks_within(budget))


def make_executor(config: Any, workers: list[Any], budgets: list[int]) -> Any:
    """The engine's own executor, with its calls going straight to one worker for each stage."""

    def call(_: Any, method: str, timeout: Any = None, args: Any = (), kwargs: Any = None) -> list[Any]:
        if method == "determine_available_memory":
            return budgets
        if method == "compile_or_warm_up_model":
            return [warm_up(worker, budget) for worker, budget in zip(workers, budgets) if extensible_cache(worker)]
        if method == "notify_kv_cache_ready":
            return []
        results = []
        for stage, worker in enumerate(workers):
            given = [args[0][stage]] if method == "initialize_from_config" else args
            allocates = method == "initialize_from_config" and not hasattr(worker.model_runner, "model_state")
            with on_stage(worker.vllm_config, stage), META if allocates else contextlib.nullcontext():
                results.append(getattr(worker, method)(*copy.deepcopy(given), **(kwargs or {})))
        return results

    members = {"collective_rpc": call, "_init_executor": lambda _: None, "check_health": lambda _: None}
    return type("Executor", (find("v1.executor.abstract:Executor"),), members)(config)


def logged_figures(log: MagicMock) -> list[dict[str, Any]]:
    """From the arguments of the log lines. A release logs once for each stage, or once in all."""
    figures: list[dict[str, Any]] = []
    for call in (call for call in log.mock_calls if call.args and isinstance(call.args[0], str)):
        if "KV cache size: %s tokens" in call.args[0]:
            tokens = next(word for word in call.args[1:] if word[0].isdigit())
            figures.append({"kv_cache_tokens": int(tokens.replace(",", ""))})
        if "Maximum concurrency" in call.args[0]:
            figures[-1]["max_concurrency"] = round(call.args[-1], 6)
    return figures or [{"kv_cache_tokens": None, "max_concurrency": None}]


def check_media_items(config: Any) -> None:
    """The check of MultiModalBudget, for the classes that give their items' sizes without running a processor."""
    model = config.model_config
    if not (config.scheduler_config.disable_chunked_mm_input and model.multimodal_config):
        return
    try:
        info = find("multimodal:MULTIMODAL_REGISTRY").get_processing_info(model)
        counts = {name: 1 for name, count in info.allowed_mm_limits.items() if count}
        sizes = {name: info.get_mm_max_tokens_per_item(model.max_model_len, counts)[name] for name in counts}
    except Exception:  # It needs the repository's processor.
        return
    find("v1.core.encoder_cache_manager:compute_mm_encoder_budget")(config.scheduler_config, sizes)


def check_retention_interval(config: Any, plan: Any) -> None:
    """The check of KVCacheCoordinator, which the scheduler builds next."""
    if interval := getattr(config.cache_config, "prefix_cache_retention_interval", None):
        block_size, _ = find("v1.core.kv_cache_utils:resolve_kv_cache_block_sizes")(plan, config)
        find("v1.core.kv_cache_coordinator:_validate_prefix_cache_retention_interval")(interval, block_size, plan)


def configure(model: Path, flags: list[str]) -> Any:
    from vllm.platforms import current_platform

    # The card may differ from the one that `load` saw.
    getattr(current_platform.get_device_capability, "cache_clear", stand_in)()
    stand_in_for_remote_code(model, "--trust-remote-code" in flags)
    config = make_config(model, flags)
    stand_in_for_files(config)
    return config


def start(model: Path, flags: list[str], budgets: list[int]) -> list[Stage]:
    from vllm.v1.engine.core import EngineCore

    config = configure(model, flags)
    check_media_items(config)
    if getattr(config.cache_config, "enable_extensible_kv_cache", False):
        stand_in_for_driver()
    Running.begin(config)

    # With one rank, the worker lives in the engine's process and shares its config.
    stages = range(config.parallel_config.pipeline_parallel_size)
    shares = config.parallel_config.world_size == 1
    workers = [make_worker(config if shares else copy.deepcopy(config), stage) for stage in stages]
    executor = make_executor(config, workers, budgets or [config.cache_config.kv_cache_memory_bytes] * len(workers))
    core = SimpleNamespace(model_executor=executor, collective_rpc=executor.collective_rpc)
    with patch("vllm.v1.core.kv_cache_utils.logger") as log, patch("vllm.v1.engine.core.logger", log):
        plan = EngineCore._initialize_kv_caches(core, config)
    check_retention_interval(config, plan)
    logged = logged_figures(log)
    return [read_stage(worker, logged[min(stage, len(logged) - 1)]) for stage, worker in enumerate(workers)]
