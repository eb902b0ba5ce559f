"""An NPU that exists only by name, and vllm-ascend's own worker on it."""

from __future__ import annotations

import contextlib
import copy
import importlib
import os
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import torch

from oracles.glue import plugin_start
from oracles.glue.machine import META, Absent
from oracles.glue.plugin_start import OffDevice, replace
from oracles.glue.ranks import join_groups
from oracles.glue.release import Stage

REFUSALS = plugin_start.refusals(
    {
        "dtype_unsupported": (
            r"quantization is currently not supported in npu|Ascend 950 only|no attribute 'o_groups'"
            r"|Assertion failed,  \[|adopt static quantization"
        ),
        "flags_conflict": r"enable_kv_nz is only|KV cache transfer is not supported",
        "dcp_unsupported": r"Decode Context Parallelism",
        "pipeline_unsupported": r"^initialize_kv_cache: IndexError|PP\+MTP is only supported",
        "page_sizes_differ": r"Cannot align ssm_page_size",
        "model_unsupported": (
            r"MLA\w* is not supported|is_act_and_mul=False|requires a full-rank gate|DiffKVBackend|supports_sinks"
            r"|Some layers are not correctly initialized|KeyError: 'num_experts'|supports at most TP"
        ),
    }
)
# The type that a build is made for, and the number that the driver reports.
CHIPS = {"ascend-910b": ("A2", 220), "ascend-310p": ("_310P", 202)}
CHIP = os.environ.get("ORACLE_CHIP", "ascend-910b")  # The plugin patches vLLM for one chip, on import.


def install(architectures: set[str]) -> None:
    plugin_start.stay_offline()
    os.environ["VLLM_PLUGINS"] = "ascend,ascend_kv_connector,ascend_model"
    build, number = CHIPS[CHIP]
    Absent(
        "torch_npu",
        "fla_npu",
        "cann_ops_transformer",
        "acl",
        "torchair",
        "npugraph_ex",
        "vllm_ascend.vllm_ascend_C",
        "vllm_ascend._build_info",
    )
    Absent(
        "vllm._C",
        "vllm.cumem_allocator",
        "vllm.device_allocator.cumem",
        "vllm._moe_C",
        "vllm._C_stable_libtorch",
        "cv2",
        "torchaudio",
        "mooncake",
    )
    importlib.import_module("vllm_ascend._build_info").__device_type__ = build  # type: ignore[attr-defined]
    torch_npu: Any = importlib.import_module("torch_npu")
    npu = torch_npu.npu
    npu.get_soc_version.return_value = number
    npu.is_initialized.return_value = False
    npu.is_available.return_value = False
    npu.current_device.return_value = META
    npu.device_count.return_value = 4096
    npu.Stream = npu.Event = npu.NPUGraph = type("Handle", (MagicMock,), {})
    with contextlib.suppress(RuntimeError):
        torch.utils.rename_privateuse1_backend("npu")
    torch.npu = npu
    torch.ops._C_ascend = MagicMock()  # Its compiled operators, of which start-up only keeps references.
    torch.distributed.is_hccl_available = lambda: True
    torch_npu.npu_format_cast = lambda tensor, *_, **__: tensor
    torch_npu.empty_with_format = lambda size, dtype, **_: torch.empty(size, dtype=dtype, device=META)
    torch.accelerator.empty_cache = torch.accelerator.synchronize = MagicMock()
    torch.Tensor.npu = lambda tensor, *_, **__: tensor.to(META)
    replace("vllm.platforms.builtin_platform_plugins", {})
    importlib.import_module("vllm.plugins").load_general_plugins()
    importlib.import_module("vllm_ascend.ops")
    importlib.import_module("vllm_ascend.worker.worker")
    plugin_start.preload(architectures)
    importlib.import_module("vllm_ascend.utils").adapt_patch()


@contextlib.contextmanager
def on_stage(config: Any, stage: int) -> Iterator[None]:
    from vllm.config import set_current_vllm_config

    sizes = config.parallel_config
    tp, dp = sizes.tensor_parallel_size, sizes.data_parallel_size
    groups = {"WORLD": sizes.world_size, "PP": sizes.pipeline_parallel_size, "TP": tp, "DP": dp, "EP": dp * tp}
    join_groups(groups | {"DCP": sizes.decode_context_parallel_size, "PCP": 1}, stage, is_mock=True)
    replace("vllm_ascend.distributed.parallel_state._MC2", importlib.import_module("vllm.distributed").get_ep_group())
    with set_current_vllm_config(config), OffDevice():
        yield


def equip(worker: Any) -> None:
    worker.init_snapshot = SimpleNamespace(free_memory=0)
    worker._init_device = lambda: META
    worker.init_device()
    worker.load_model()
    # What a latent layer prepares for context parallelism, once it has weights, decides its layout.
    for layer in worker.compilation_config.static_forward_context.values():
        if getattr(getattr(layer, "impl", None), "use_dcp", False):
            layer.impl.process_weights_after_loading(worker.model_config.dtype)


def start(model: Path, flags: list[str], budgets: list[int]) -> list[Stage]:
    from vllm.platforms import current_platform
    from vllm.utils.import_utils import resolve_obj_by_qualname

    if os.environ.get("ORACLE_ACCELERATOR", "ascend-910b") != CHIP:
        raise LookupError(f"This process runs the {CHIP}; ORACLE_CHIP names another")
    log = plugin_start.record_log()
    config = plugin_start.configure(model, flags)
    workers = []
    for stage in range(config.parallel_config.pipeline_parallel_size):
        own = copy.deepcopy(config)
        with on_stage(own, stage):
            rank = stage * own.parallel_config.tensor_parallel_size
            worker = resolve_obj_by_qualname(own.parallel_config.worker_cls)(own, 0, rank, "")
            equip(worker)
            if budgets:  # As logged, which is after the worker's own corrections.
                worker.determine_available_memory = MagicMock(return_value=budgets[stage % len(budgets)])
            current_platform.update_block_size_for_backend(own)
        workers.append(worker)
    if config.parallel_config.world_size == 1:  # The one worker then lives in the engine's process.
        config = workers[0].vllm_config
    block_sizes = [worker.cache_config.block_size for worker in workers]
    plans = plugin_start.run_core(config, workers, on_stage)
    stages = []
    for worker, block_size, plan in zip(workers, block_sizes, plans):
        layers = worker.compilation_config.static_forward_context.items()
        caches = [(name, getattr(layer, "kv_cache", [])) for name, layer in layers]
        stages.append(plugin_start.read_stage(config, block_size, plan, caches, log))
    return stages
