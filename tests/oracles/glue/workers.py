"""The glue that releases after 0.10.2 share. Their parser, config checks, model classes, worker, planner and allocator
all run as they are; only the card, its driver, the process groups, the profile run and the warm-up stand in."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock, patch

import torch

from oracles.glue.machine import FIRST_CARD, META, Absent, Idle, OnMetaDevice, stub_modules
from oracles.glue.release import Stage
from oracles.glue.repository import stand_in_for_files, stand_in_for_remote_code
from oracles.glue.virtual_memory import stand_in_for_driver, within_reservation

REFUSALS = {
    "flag_rejected": r"^exit: SystemExit: 2",
    "not_enough_memory": (
        r"\((?P<needed_gib>[\d.]+) GiB KV cache is needed(.*length is (?P<longest>\d+))?"
        r"|No available memory for the cache|Cannot auto-fit"
    ),
    "too_few_state_blocks": r"exceeds available Mamba cache",
    "batch_too_small": r"max_tokens_per_mm_item|align mode, block_size|long_prefill_token_threshold >= ",
    "max_model_len_too_large": r"greater than the derived max_model_len",
    "heads_not_divisible_by_tp": r"Total number of attention heads",
    "mamba_groups_not_divisible_by_tp": r"num_groups must equal 1",
    "pcp_unsupported": r"^(?!.*(GQA/MQA|model KV heads)).*(PCP|prefill context par|[Pp]refill.[Cc]ontext(?!_kv))",
    "dcp_unsupported": (
        r"dcp_size|^\w+: \w+: (DCP|Decode Context Par)|[Dd]ecode.context.parallel|"
        r"LatentAttention does not support context"
    ),
    "backend_unsupported": (
        r"FlashAttention does not support \w+ kv-cache|"
        r"^get_attn_backend_cls|not supported by the Triton (attention|MLA) backend|nvfp4 requires sm"
        r"|No valid MLA prefill backend|ROCM_OCTAVE (does not support|kernels need)"
        r"|SM90 currently crashes|Diff-KV configuration"
        r"|Inkling2 KV cache dtype|SWA cache supports bfloat16|SparseImpl currently supports|Flash MLA requires Hopper"
        r"|Unlimited-OCR(: unsupported att|-2 supports|-2 .* KV dtype)|needs the TRITON_ATTN|the Nemotron DLM"
        r"|no valid sparse MLA backend|batch_invariant mode|CAKE needs an SM100|--mamba-prefill-backend \w+ requires"
        r"|FlexAttention does not support kv sharing|QSA QAT NVFP4 KV cache requires"
        r"|SM120 requires the packed fp8_ds_mla"
    ),
    "block_size_unsupported": (
        r"must be a multiple of 16|No common block size|cannot be split into|Aligned KV cache bl"
        r"|^cdiv: ZeroDivisionError|^_get_kv_cache_groups_uniform_groups|divisible by cp_kv_cache_interleave"
        r"|There is a bug in FlashInfer block_size"
        r"|flex_attn_kv_block_size must be"
    ),
    "not_divisible_by_tp": (
        r"\d is not divisible by|AssertionError: assert.*(heads|tp_size|world_size) %|% \S*tp_size|modulo by zero"
        r"|KV heads replication is not"
    ),
    "layout_unsupported": r"^resolve_kv_cache_layout|^_merge_supported_layouts|^validate_kv_cache_layout",
    "hybrid_manager_required": (
        r"^unify_hybrid_kv_cache_specs|^_promote_local_kv_cache_specs|^get_attn_backends_for_group: KeyError"
    ),
    "page_sizes_differ": r"^unify_kv_cache_spec_page_size|^get_kv_cache_groups|^page_size_bytes: AssertionError",
    "pipeline_unsupported": (
        r"unavailable on this PP stage|no attribute 'drafter'|Pipeline parallelism is not supported"
        r"|does not support (\w+ with )?pipeline parallelism|pipeline parallelism only in AR"
        r"|requires pipeline_parallel_size=1|enable_prefill_hold cannot be combined with pipeline|DSpark requires PP1"
        r"|^validate_kv_sharing_target"
    ),
    "dtype_unsupported": (
        r"not support float16|not supported for quantization method|fp8_e5m2 kv-cache is not|only supports fp8 kv"
        r"|identifiable full-attention layers|is incompatible with dtype="
        r"|nvfp4 KV cache is not supported|modelopt is not supported for the current GPU|mxfp4_mla stores only"
        r"|assert self.kv_cache_spec.dtype == self.model_config.dtype"
        r"|Unknown TurboQuant cache dtype: 'auto'"
    ),
    "state_dtype_unsupported": r"fp32 state for|recurrent state supports only|ssm-cache-dtype (\w+ )?(is|requires) ",
    "flags_conflict": (
        r"Disabling sliding window is not|without speculative model|Mamba with speculative|Number of experts in the"
        r"|max_num_batched_tokens \(|Fail to determine whether the layout|Chunked prefill is required"
        r"|ForCausalLM' object has no attribute 'model'"
        r"|max_model_len must be a positive integer|Unsupported speculative method|Field 'sliding_window' expected int"
        r"|^set_aux_hidden_state_layers: KeyError"
        r"|^__init__: TypeError: unsupported operand type.s. for .: 'NoneType' and 'int'"
        r"|not support EAGLE3 interface|3 is only supported for|the same vocabulary size|draft_tensor_parallel_size"
        r"|for custom proposer|Pass a matching method|max_num_scheduled_tokens is set to"
        r"|does not support (KV transfer|speculative decoding|--disable-hybrid)|only transferred by"
        r"|no classic-MTP draft|ZAYA1 supports only|Cohere DSpark (width|target)"
        r"|Chunked MM input is required|with PYTORCH_CUDA_ALLOC_CONF|to use EPLB|EPLB requires|Elastic EP"
        r"|Microbatching currently|dual batch overlap"
        r"|Runner V1 has been removed|V2 has not yet supported|explicitly enabled but|Fast prefill optimization"
        r"|AuxOutput Connector|return-routed-experts|long_prefill_token_threshold \(|You can pass `--convert"
        r"|data_parallel_size_local|enable_extensible_kv_cache: |Stochastic rounding for Mamba cache requires"
        r"|Value ?[Ee]rror.*(Re(play|cover)SSM|-replayssm|prefix_cache_retention_interval|enable_prefill_hold)"
        r"|--all2all-timeout-seconds needs|Model Runner V[12] does not|[Aa]sync.scheduling"
        r"|but one step fits only|sets the sliding-window KV|conflicts with enable_lora|a P/D prefill instance"
        r"|SpeculativeConfig.*Unexpected keyword|SchedulerConfig.*input_value=-"
    ),
    "model_unsupported": (
        r"Model architectures .* are not supported|is not supported anymore"
        r"|does not dispatch through the Transformers|position_ids not found in the forward"
        r"|Sliding window for some but all|has no vision tower|Dense Ergo models|unsupported baseten_modeling"
        r"|'Mamba2Config' object has no attribute 'num_attention_heads'"
        r"|^get_rope: KeyError"
    ),
}
GROUP_KINDS = {
    "Mamba": "mamba",
    "SlidingWindow": "sliding_window",
    "CircularBuffer": "sliding_window",
    "ChunkedLocal": "chunked_local",
    "Cross": "cross",
}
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


class CompiledOperators:
    """At start-up they are only asked whether the card supports something."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        operator = MagicMock(side_effect=lambda *_: "fp4" not in name or torch.cuda.get_device_capability()[0] >= 10)
        setattr(self, name, operator)
        return operator


class Running:
    depth = 0  # The decoder layers of the model that this process runs.


def find(*paths: str) -> Any:
    """Whichever of these "module:name" the installed release has, as things move between releases."""
    for path in paths:
        module, _, name = path.partition(":")
        with contextlib.suppress(ModuleNotFoundError, AttributeError):
            found = importlib.import_module(f"vllm.{module}")
            return functools.reduce(getattr, name.split("."), found) if name else found
    return None


def replace(path: str, value: Any) -> None:
    owner, name = re.split(r"[:.](?=\w+$)", path)
    if (found := find(owner)) is not None and hasattr(found, name):
        setattr(found, name, value)


def stand_in(*_: Any, **__: Any) -> Any:
    mock = MagicMock(consumed_memory=0, **{"__enter__.return_value.consumed_memory": 0})
    del mock.model  # A drafter is asked whether it has one.
    return mock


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


@functools.cache
def flag_parser() -> Any:
    return find("engine.arg_utils:EngineArgs").add_cli_args(find("utils.argparse_utils:FlexibleArgumentParser")())


def build_model(vllm_config: Any, model_config: Any, prefix: str = "", **_: Any) -> Any:
    with find("utils.torch_utils:set_default_torch_dtype")(model_config.dtype), META:
        initialize = find("model_executor.model_loader.utils:initialize_model")
        return initialize(vllm_config, model_config=model_config, prefix=prefix)


@contextlib.contextmanager
def on_stage(config: Any, stage: int) -> Iterator[None]:
    """Puts this process at the head of a pipeline stage, in process groups that have a size and nothing else."""
    from vllm.config import set_current_vllm_config
    from vllm.distributed import parallel_state

    def join(name: str, size: int, rank: int = 0) -> None:
        group = parallel_state.GroupCoordinator.__new__(parallel_state.GroupCoordinator)
        vars(group).update(world_size=size, ranks=list(range(size)), rank=rank, rank_in_group=rank, local_rank=rank)
        group.device_group = group.cpu_group = SimpleNamespace(size=lambda: size, rank=lambda: rank)
        group.device_communicator, group.device, group.unique_name = None, META, name
        setattr(parallel_state, name, group)

    sizes = config.parallel_config
    prefill = getattr(sizes, "prefill_context_parallel_size", 1)
    join("_WORLD", sizes.world_size)
    join("_PP", sizes.pipeline_parallel_size, stage)
    join("_TP", sizes.tensor_parallel_size)
    join("_ETP", sizes.tensor_parallel_size)
    join("_DCP", sizes.decode_context_parallel_size)
    join("_PCP", prefill)
    join("_DP", sizes.data_parallel_size)
    join("_EP", sizes.data_parallel_size * sizes.tensor_parallel_size * prefill)
    with set_current_vllm_config(config), OnMetaDevice():
        yield


def make_worker(config: Any, stage: int) -> Any:
    from vllm.platforms import current_platform

    with on_stage(config, stage):
        worker = find("v1.worker.gpu_worker:Worker")(config, 0, stage * config.parallel_config.tensor_parallel_size, "")
        worker.device = META
        current_platform.check_if_supports_dtype(config.model_config.dtype)
        if manager := find("v1.worker.workspace:init_workspace_manager"):
            manager(META, 1)
        runner = "v1.worker.gpu_model_runner" if not getattr(worker, "use_v2_model_runner", False) else ""
        worker.model_runner = find(f"{runner}:GPUModelRunner", "v1.worker.gpu.model_runner:GPUModelRunner")(
            config, META
        )
        worker.model_runner.load_model()
        raised = 0
        if update := getattr(type(current_platform), "update_block_size_for_backend", None):
            raised = config.cache_config.block_size if config.model_config.is_hybrid else 0
            update(config)
        # Some releases forget a hybrid's raised size here, and come back to it as they make the pages equal.
        worker.block_size = max(config.cache_config.block_size, raised)
    return worker


def extensible_cache(worker: Any) -> Any:
    return getattr(worker.model_runner, "extensible_kv_cache", None)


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


def layer_number(name: str) -> int:
    """Where two caches have one number in the engine's names, kvatlas numbers them apart, and so does this."""
    numbers = [int(number) for number in re.findall(r"(?<![^.])\d+(?![^.])", name)] or [0]
    if loop := re.search(r"\.pass(\d+)", name):
        return numbers[0] + Running.depth * int(loop[1])
    if re.match(r"draft_model\.|(model\.)?mtp\.\d", name):
        return Running.depth + numbers[0]
    return 2 * numbers[0] + numbers[1] if re.search(r"\.self_attn\.[01]\.", name) else numbers[0]


def read_group(group: Any, borrowers: set[str]) -> dict[str, Any]:
    """A group's page is that of its first layer."""
    names = [name for name in group.layer_names if name not in borrowers]
    specs = getattr(group, "kv_cache_specs", None) or getattr(group.kv_cache_spec, "kv_cache_specs", None)
    spec = specs[names[0]] if specs else group.kv_cache_spec
    title = getattr(group, "manager_cls", type(spec)).__name__
    kind = next((kind for word, kind in GROUP_KINDS.items() if word in title), "full")
    return {"kind": kind, "layers": [layer_number(name) for name in names], "page_size_bytes": spec.page_size_bytes}


def own_pages(runner: Any, name: str, bound: Any) -> Any:
    """A kernel's view with smaller blocks may run on over other layers' pages. Connectors get this one instead."""
    for group in (group for groups in getattr(runner, "attn_groups", []) for group in groups):
        if name in group.layer_names and getattr(group, "kernel_block_stride", None):
            return group.map_kv_cache_to_manager_blocks(bound, runner.kv_cache_config.num_blocks)
    return bound


def read_stage(worker: Any, figures: dict[str, Any]) -> Stage:
    runner = worker.model_runner
    layers = runner.compilation_config.static_forward_context
    borrowers = {name for name, layer in layers.items() if getattr(layer, "kv_sharing_target_layer_name", None)}
    plan = runner.kv_cache_config
    groups = [
        read_group(group, borrowers)
        for group in plan.kv_cache_groups
        if group.layer_names and "EncoderOnly" not in type(getattr(group, "kv_cache_spec", None)).__name__
    ]
    tensors = {
        (name, id(tensor)): (layer_number(name), own_pages(runner, name, tensor))
        for name, layer in layers.items()
        for tensor in torch.utils._pytree.tree_leaves(getattr(layer, "kv_cache", []))
        if tensor is not None and tensor.dim() > 1  # A layer without a cache keeps an empty placeholder.
    }
    own = {"block_size": worker.block_size, "num_blocks": plan.num_blocks, "max_model_len": runner.max_model_len}
    draft = getattr(getattr(runner, "drafter", None) or getattr(runner, "speculator", None), "model", None)
    models = torch.nn.ModuleList([runner.get_model(), draft if isinstance(draft, torch.nn.Module) else None])
    stage = Stage(own | figures, groups, list(models.parameters()), list(tensors.values()))
    if cache := extensible_cache(worker):
        stage.tensors, stage.mapped_bytes = within_reservation(cache, stage.tensors), cache.physical_bytes
    return stage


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


def start(model: Path, flags: list[str], budgets: list[int]) -> list[Stage]:
    from vllm.engine.arg_utils import EngineArgs
    from vllm.platforms import current_platform
    from vllm.usage.usage_lib import UsageContext
    from vllm.v1.engine.core import EngineCore

    # The card may differ from the one that `load` saw.
    getattr(current_platform.get_device_capability, "cache_clear", stand_in)()
    stand_in_for_remote_code(model, "--trust-remote-code" in flags)
    arguments = flag_parser().parse_args([f"--model={model}", "--skip-tokenizer-init", *flags])
    config = EngineArgs.from_cli_args(arguments).create_engine_config(UsageContext.OPENAI_API_SERVER)
    stand_in_for_files(config)
    check_media_items(config)
    if getattr(config.cache_config, "enable_extensible_kv_cache", False):
        stand_in_for_driver()
    Running.depth = getattr(config.model_config.hf_text_config, "num_hidden_layers", 0)

    # With one rank, the worker lives in the engine's process and shares its config.
    stages = range(config.parallel_config.pipeline_parallel_size)
    shares = config.parallel_config.world_size == 1
    workers = [make_worker(config if shares else copy.deepcopy(config), stage) for stage in stages]
    executor = make_executor(config, workers, budgets or [arguments.kv_cache_memory_bytes] * len(workers))
    core = SimpleNamespace(model_executor=executor, collective_rpc=executor.collective_rpc)
    with patch("vllm.v1.core.kv_cache_utils.logger") as log, patch("vllm.v1.engine.core.logger", log):
        plan = EngineCore._initialize_kv_caches(core, config)
    check_retention_interval(config, plan)
    logged = logged_figures(log)
    return [read_stage(worker, logged[min(stage, len(logged) - 1)]) for stage, worker in enumerate(workers)]
