"""The glue for tpu-inference 0.32.0, on vLLM 0.32.0. JAX runs on the CPU, with a device for each chip, and only
traces what would allocate."""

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
from oracles.glue.plugin_start import replace
from oracles.glue.ranks import join_groups
from oracles.glue.release import Stage
from oracles.glue.workers import build_model

REFUSALS = plugin_start.refusals(
    {
        "not_enough_memory": r"Cannot fit both KV pools|KV cache configuration exceeds",
        "flags_conflict": r"MLA models require|Unsupported kv_connector|no attribute 'update_max_model_len'",
        "dtype_unsupported": r"quantization is currently not supported in tpu",
        "not_divisible_by_tp": r"^get_padded_num_heads|should evenly divide",
        "model_unsupported": r"same number of shared layers|for values of rank|not implemented for Pal|is_act_and_mul",
    }
)
# The bytes in vLLM's message are those of the whole mesh.
REFUSALS["not_enough_memory"] = REFUSALS["not_enough_memory"].replace(r"\((?P<", r"On (?P<chips>\d+) chips.*\((?P<")
# With these set, the plugin does not ask the cloud's metadata service.
MACHINE = {"TPU_ACCELERATOR_TYPE": "v6e-8", "TPU_NAME": "oracle", "TPU_WORKER_ID": "0", "TPU_SKIP_MDS_QUERY": "1"}


def load(architectures: set[str]) -> None:
    plugin_start.stay_offline()
    os.environ.update(MACHINE, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="32", SKIP_JAX_PRECOMPILE="1")
    Absent("tpu_info", "cv2")
    replace("vllm.platforms.builtin_platform_plugins", {"tpu": lambda: "vllm.platforms.tpu.TpuPlatform"})
    importlib.import_module("vllm.plugins").load_general_plugins()
    importlib.import_module("tpu_inference.worker.tpu_worker")
    plugin_start.preload(architectures)
    with contextlib.suppress(ValueError):
        importlib.import_module("tpu_inference.models.common.model_loader")._get_model_architecture(None)
    loader = "tpu_inference.models.common.model_loader"
    replace(f"{loader}.get_vllm_model", build_torch_model)
    replace(f"{loader}.get_flax_model", choose_jax_model)
    for name in ("_get_kv_cache_allocator", "_get_mamba_cache_allocator"):
        replace(f"tpu_inference.runner.kv_cache.{name}", abstract_zeros)
    replace("tpu_inference.runner.tpu_runner.make_optimized_mesh", make_mesh)
    replace("tpu_inference.worker.tpu_worker.ensure_kv_transfer_initialized", MagicMock())
    for name in ("tpu_runner", "kv_cache_manager"):  # It holds no cache, and takes gigabytes of host memory.
        replace(f"tpu_inference.runner.{name}.InputBatch", MagicMock())


def make_mesh(shape: tuple[int, ...], names: tuple[str, ...], devices: list[Any]) -> Any:
    import jax
    import numpy

    return jax.sharding.Mesh(numpy.array(devices).reshape(shape), names)


def abstract_zeros(shape: tuple[int, ...], dtype: Any, sharding: Any) -> Any:
    import jax

    sharding.shard_shape(shape)  # Raises if the chips cannot share it evenly, as allocating would.
    return lambda: jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)


def choose_jax_model(config: Any, *_: Any) -> Any:
    """A JAX model registers no layers: its cache comes from the config alone."""
    from tpu_inference.models.common.model_loader import _get_model_architecture

    _get_model_architecture(config.model_config.hf_config)
    return MagicMock()


def build_torch_model(config: Any, _rng: Any, mesh: Any, is_draft: bool = False, *_: Any) -> Any:
    from tpu_inference.layers.vllm.quantization import get_tpu_quantization_config

    config.quant_config = get_tpu_quantization_config(config, mesh)
    for_load = copy.copy(config)
    del for_load.sharding_config
    for_load.parallel_config.enable_expert_parallel = False
    build_model(for_load, config.speculative_config.draft_model_config if is_draft else config.model_config)
    return MagicMock()


@contextlib.contextmanager
def on_host(config: Any, _stage: int) -> Iterator[None]:
    """One process drives every chip, so vLLM's own groups have one member."""
    from vllm.config import set_current_vllm_config

    join_groups(dict.fromkeys(("WORLD", "PP", "TP", "DP", "EP", "DCP", "PCP"), 1), is_mock=True)
    with set_current_vllm_config(config):
        yield


def on_one_chip(array: Any) -> Any:
    from tpu_inference.utils import to_torch_dtype

    return torch.empty(array.sharding.shard_shape(array.shape), dtype=to_torch_dtype(array.dtype), device=META)


def start(model: Path, flags: list[str], budgets: list[int]) -> list[Stage]:
    import jax
    from tpu_inference.layers.common.sharding import ShardingAxisName
    from tpu_inference.models.common.model_loader import get_model
    from tpu_inference.runner.tpu_runner import TPUModelRunner
    from tpu_inference.worker.tpu_worker import TPUWorker
    from vllm.platforms import current_platform

    chip = SimpleNamespace(name=os.environ.get("ORACLE_ACCELERATOR", "tpu-v6e").removeprefix("tpu-").upper())
    importlib.import_module("tpu_info").device.get_local_chips.return_value = chip, 8
    ShardingAxisName._cls = None  # It was chosen on import, before this case set its variables.
    log = plugin_start.record_log()
    config = plugin_start.configure(model, flags)

    # The plugin ignores --kv-cache-memory-bytes. Each chip reports as much in use as leaves it the case's budget.
    sharding = config.sharding_config
    budget = budgets[0] // sharding.total_devices if budgets else config.cache_config.kv_cache_memory_bytes
    config.cache_config.gpu_memory_utilization, limit = 0.5, 1 << 42
    replace("tpu_inference.utils.hbm_usage_bytes", lambda chips: [(limit // 2 - budget, limit)] * len(chips))

    with on_host(config, 0):
        worker = TPUWorker(config, 0, 0, "", devices=jax.devices()[: sharding.total_devices])
        worker.topology_order_id = 0
        runner = worker.model_runner = TPUModelRunner(config, worker.devices)
        get_model(config, None, runner.mesh)
        if config.speculative_config and config.speculative_config.method == "mtp":
            get_model(config, None, runner.mesh, True)
        current_platform.update_block_size_for_backend(config)
    block_size = config.cache_config.block_size
    try:
        (plan,) = plugin_start.run_core(config, [worker], on_host)
    except ValueError as error:
        error.args = (f"On {sharding.tp_size} chips: {error}",)
        raise
    shards = jax.tree.map(on_one_chip, runner.kv_caches)
    caches = [(name, shards[index]) for name, index in runner.layer_name_to_kvcache_index.items()]
    stage = plugin_start.read_stage(config, block_size, plan, caches, log)
    # The plan is for the whole mesh, which splits each page between chips, or else the blocks.
    stage.figures["num_blocks"] //= sharding.total_dp_size
    for group in stage.groups:
        group["page_size_bytes"] //= sharding.tp_size
    if any(group["kind"] == "mamba" for group in stage.groups):
        # vLLM is told of a page that no array has, so these are the arrays' own.
        for group, planned in zip(stage.groups, plan.kv_cache_groups):
            arrays = jax.tree.leaves(dict(caches)[planned.layer_names[0]])
            group["page_size_bytes"] = sum(array[0].nbytes for array in arrays)
    return [stage]
