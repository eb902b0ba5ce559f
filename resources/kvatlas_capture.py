"""Records where a KV cache lies, for `kvatlas inspect`. It reads no tensor's contents and changes nothing.

It is `kvatlas.capture` in kvatlas's wheel, and works alone too, under any name.

As a vLLM plugin, which also records a start that fails, with the wheel installed beside vLLM:
    KVATLAS_CAPTURE=/tmp/kv vllm serve MODEL
    kvatlas inspect /tmp/kv

As a worker extension, with this file on PYTHONPATH:
    llm = LLM(MODEL, worker_extension_cls="kvatlas_capture.Extension")
    json.dump(llm.collective_rpc("kvatlas_capture"), open("capture.json", "w"))

On any dict of tensors, or of lists of tensors:
    json.dump(capture_tensors(kv_caches, num_blocks), open("capture.json", "w"))
"""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import importlib.metadata
import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HEADER = {"format": "kvatlas-capture", "version": 1}
KINDS = {
    "Mamba": "mamba",
    "SlidingWindow": "sliding_window",
    "CircularBuffer": "sliding_window",
    "ChunkedLocal": "chunked_local",
    "Cross": "cross",
}
# Only what can change the cache is recorded, so no key or token is.
VARIABLES = (
    r"PYTORCH_\w*ALLOC_CONF|VLLM_(USE_V1|USE_V2_MODEL_RUNNER|BATCH_INVARIANT|USE_SIMPLE_KV_OFFLOAD)"
    r"|VLLM_\w*(LAYOUT|ATTENTION_BACKEND|PARTITION|ALLOW_[LC]|MLA|AITER|ATTN_VERSION|RETENTION_INTERVAL)\w*"
)
# Each is named as its flag is. After = comes a value that needs no flag.
SETTINGS = {
    "parallel_config": """tensor_parallel_size=1 pipeline_parallel_size=1 data_parallel_size=1
        decode_context_parallel_size=1 prefill_context_parallel_size=1 enable_expert_parallel enable_dbo""",
    "model_config": """max_model_len dtype enforce_eager disable_sliding_window enable_sleep_mode enable_cumem_allocator
        model_impl""",
    "scheduler_config": """max_num_batched_tokens max_num_seqs async_scheduling async_scheduling_depth=2
        disable_hybrid_kv_cache_manager max_num_active_seqs max_num_queued_reqs max_num_scheduled_tokens
        long_prefill_token_threshold watermark enable_chunked_prefill=True disable_chunked_mm_input
        scheduler_reserve_full_isl=True""",
    "cache_config": """gpu_memory_utilization kv_cache_memory_bytes num_gpu_blocks_override enable_prefix_caching
        mamba_cache_dtype mamba_ssm_cache_dtype mamba_cache_mode enable_extensible_kv_cache kv_cache_dtype_skip_layers
        kv_sharing_fast_prefill prefix_cache_retention_interval prefix_match_unit use_replayssm
        replayssm_buffer_len=16 enable_mamba_shared_prefix_checkpoint swa_bounded_replay=True""",
    "lora_config": "max_loras max_lora_rank",
}
ON_BY_DEFAULT = """enable_prefix_caching async_scheduling enable_extensible_kv_cache enable_chunked_prefill
    scheduler_reserve_full_isl swa_bounded_replay"""
ATTENTION_KEYS = "flash_attn_version indexer_kv_dtype use_trtllm_attention backend_per_kind"
DRAFT_KEYS = """method num_speculative_tokens kv_cache_dtype attention_backend disable_padded_drafter_batch
    draft_decode_context_parallel_size prefill_skip_draft_verification prefill_context_kv_only"""
# Those that a plan reads. The rest may be addresses or passwords.
CONNECTOR_KEYS = """kv_connector kv_role kv_connector_extra_config connectors enable_permute_local_kv use_layerwise
    enable_cross_layers_blocks cpu_bytes_to_use num_cpu_blocks blocks_per_chunk block_size kv_buffer_device
    custom_mem_pool cpu_bytes_to_use_per_rank spec_name eviction_policy store_threshold store_trigger
    offload_prompt_only access_mode sync_load_budget_bytes"""
# NIXL is nixl_cu12 and the like on CUDA, and rixl or nixl_rocm on ROCm: vllm/distributed/nixl_utils.py.
TRANSFER_LIBRARIES = r"[nr]ixl(_cu\d+|_rocm)?\._api|mooncake\.engine"


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple, Mapping)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item)
    elif hasattr(value, "untyped_storage") and value.numel() > 0:
        yield value


def present(**values: Any) -> Json:
    return {key: value for key, value in values.items() if value is not None}


def describe_tensors(caches: Mapping[Any, Any]) -> Json:
    tensors = [(str(name), tensor) for name, value in caches.items() for tensor in leaves(value)]
    storages = [tensor.untyped_storage() for _, tensor in tensors]
    # Storages that overlap, as those made from pointers can, are one buffer. Meta tensors have no address.
    homes: dict[int, Json] = {}
    last: Json = {}
    for storage in sorted(storages, key=lambda each: (str(each.device), each.data_ptr())):
        device, address, size = str(storage.device), storage.data_ptr(), storage.nbytes()
        if address and last.get("device") == device and address < last["address"] + last["size"]:
            last["size"] = max(last["size"], address + size - last["address"])
        else:
            last = homes.get(storage._cdata) or present(device=device, address=address or None, size=size)
        homes[storage._cdata] = last
    buffers = {id(homes[storage._cdata]): homes[storage._cdata] for storage in storages}
    numbers = {key: number for number, key in enumerate(buffers)}
    views = []
    for (name, tensor), storage in zip(tensors, storages):
        home = homes[storage._cdata]
        start = storage.data_ptr() - home.get("address", 0)
        view = present(
            layer=name,
            buffer=numbers[id(home)],
            address=tensor.data_ptr() if "address" in home else None,
            offset_bytes=start + tensor.storage_offset() * tensor.element_size(),
            dtype=str(tensor.dtype).removeprefix("torch."),
            element_bytes=tensor.element_size(),
            shape=list(tensor.shape),
            strides=list(tensor.stride()),
        )
        views.append(view)
    return {"buffers": list(buffers.values()), "views": views}


def capture_tensors(caches: Mapping[Any, Any], num_blocks: int | None = None) -> Json:
    """`caches` maps each layer's name to its tensors. Without `num_blocks`, kvatlas reads it off their shapes."""
    return {**HEADER, "stage": "allocated", **present(num_blocks=num_blocks), **describe_tensors(caches)}


def describe_demand(group: Any, config: Any, block_size: int, is_state: bool) -> Json:
    """Asks the engine what requests of several lengths take, so that a fork's own rules count."""

    def blocks(length: int) -> int:
        probe = copy.copy(config)
        probe.model_config = copy.copy(config.model_config)
        probe.model_config.max_model_len = length
        if hasattr(group, "max_allocated_blocks_per_request"):
            return int(group.max_allocated_blocks_per_request(probe))
        return int(group.kv_cache_spec.max_memory_usage_bytes(probe) // group.kv_cache_spec.page_size_bytes)

    long = block_size * 720720 * 2**20  # Whole blocks, however many ranks split them.
    least, many, more = blocks(1), blocks(long), blocks(2 * long)
    if more > many:
        return {"block_size": long // (more - many), "extra_blocks": least - 1}
    if many > least:
        return {"block_size": block_size, "extra_blocks": least - 1, "token_cap": (many - least + 1) * block_size}
    if not is_state:
        return {"block_size": block_size, "fixed_tokens": least * block_size}
    # Early releases leave the drafts' states out of their own count.
    drafts = getattr(getattr(group, "kv_cache_spec", None), "num_speculative_blocks", 0)
    return {"block_size": block_size, "fixed_tokens": 0, "extra_blocks": max(least, 1 + drafts)}


def describe_plan(plan: Any, config: Any, borrowers: Mapping[str, str]) -> Json:
    groups = []
    for group in plan.kv_cache_groups:
        spec: Any = getattr(group, "kv_cache_spec", group)
        specs = getattr(spec, "kv_cache_specs", {})
        owner = getattr(group, "manager_cls", None) or type(next(iter(specs.values()), spec))
        title = " ".join(base.__name__ for base in owner.__mro__)
        if "EncoderOnly" in title or getattr(group, "host_resident", False):
            continue
        kind = next((kind for word, kind in KINDS.items() if word in title), "full")
        names = [name for name in group.layer_names if name not in borrowers]
        pages = [specs.get(name, spec).page_size_bytes for name in names]
        described = {"kind": kind, "layers": names, "page_size_bytes": pages[0] if len(set(pages)) == 1 else pages}
        groups.append(described | describe_demand(group, config, spec.block_size, kind == "mamba"))
    tensors: dict[int, Json] = {}
    for number, tensor in enumerate(plan.kv_cache_tensors):
        if not getattr(tensor, "host_resident", False):
            # Those with a block stride are parts of one allocation.
            key = -1 if getattr(tensor, "block_stride", 0) else number
            names = getattr(tensor, "shared_by", None) or getattr(tensor, "layers", [])
            tensors.setdefault(key, {"size": tensor.size, "shared_by": []})["shared_by"] += names
    return {
        "num_blocks": plan.num_blocks,
        "max_model_len": config.model_config.max_model_len,
        "groups": groups,
        "planned": list(tensors.values()),
    }


def describe_limit(limit: Any) -> Any:
    """Later releases keep an object for each modality, in place of its count."""
    if isinstance(limit, int):
        return limit
    return {key: value for key in ("count", "num_frames") if (value := getattr(limit, key, None)) is not None}


def settings_of(section: Any, keys: str) -> Json:
    """Those that are set, as JSON can hold them. An enum is its name."""
    values = {key: getattr(section, key, None) for key in keys.split()}
    chosen = {key: value for key, value in values.items() if value not in (None, False, {})}
    return dict(json.loads(json.dumps(chosen, default=lambda value: value.name)))


def sifted(value: Any, is_kept: Callable[[str, Any], bool]) -> Any:
    if isinstance(value, Mapping):
        return {key: sifted(item, is_kept) for key, item in value.items() if is_kept(key, item)}
    return [sifted(item, is_kept) for item in value] if isinstance(value, list) else value


def short_name(model: str) -> str:
    """Without the folders or the query of an address, which may be private."""
    return re.split(r"[?#]", model)[0].rstrip("/").split("/snapshots/")[0].rpartition("/")[2]


def draft_config(speculation: Any) -> Json | None:
    """The file, as the engine rewrites the object. It was read at start-up, so it is on this machine."""
    name = getattr(speculation, "model", None)
    if not name or speculation.method.endswith(("mtp", "ngram", "ngram_gpu", "suffix")):
        return None
    from vllm.transformers_utils.config import get_hf_file_to_dict

    config: Json | None = get_hf_file_to_dict("config.json", name, speculation.revision)
    return config


def describe_objects(config: Any) -> Json:
    """The flags that take JSON."""
    attention = settings_of(getattr(config, "attention_config", None), ATTENTION_KEYS)
    objects = {"attention_config": {key: value for key, value in attention.items() if value != "auto"}}
    if (transfer := config.kv_transfer_config) and transfer.kv_connector:
        read = CONNECTOR_KEYS.split()
        objects["kv_transfer_config"] = sifted(vars(transfer), lambda key, item: key in read and item not in (None, {}))
    if draft := config.speculative_config:
        objects["speculative_config"] = settings_of(draft, DRAFT_KEYS)
        if draft_config(draft):
            ranks = settings_of(draft, "draft_tensor_parallel_size")
            objects["speculative_config"] |= ranks | {"model": short_name(draft.model)}
    if isinstance(more := getattr(config, "additional_config", None), Mapping):
        objects["additional_config"] = sifted(more, lambda _, item: isinstance(item, (int, float, Mapping)))
    if media := getattr(config.model_config, "multimodal_config", None):
        objects["limit_mm_per_prompt"] = {name: describe_limit(limit) for name, limit in media.limit_per_prompt.items()}
    return {name: json.dumps(value) for name, value in objects.items() if value}


def describe_flags(config: Any) -> list[str]:
    """A worker never sees the command line, so this is one that gives the settings in force."""
    cache, model = config.cache_config, config.model_config
    values: Json = {}
    for section, entries in SETTINGS.items():
        for name, _, usual in (entry.partition("=") for entry in entries.split()):
            if str(value := getattr(getattr(config, section, None), name, None)) != usual:
                values[name] = value
    window_dtype = getattr(cache, "sliding_window_cache_dtype", None)
    values["kv_cache_dtype"] = f"{cache.cache_dtype}_swa_{window_dtype}" if window_dtype else cache.cache_dtype
    if isinstance(more := getattr(config, "additional_config", None), Mapping):
        values["gdn_prefill_backend"] = more.get("gdn_prefill_backend")
    values["runner"] = "pooling" if model.runner_type == "pooling" else None
    values["enable_lora"] = getattr(config, "lora_config", None) is not None
    values["language_model_only"] = getattr(getattr(model, "multimodal_config", None), "language_model_only", None)
    values["attention_backend"] = settings_of(getattr(config, "attention_config", None), "backend").get("backend")
    if (kernel := settings_of(getattr(config, "mamba_config", None), "backend").get("backend", "TRITON")) != "TRITON":
        values["mamba_backend"] = kernel.lower()
    # The engine raises a hybrid's block size by itself; in early releases, past any that the flag takes.
    is_given = getattr(cache, "user_specified_block_size", None)
    if is_given or (is_given is None and (cache.block_size <= 128 or not model.is_hybrid)):
        values["block_size"] = cache.block_size
    if values.get("mamba_cache_mode") == "all":
        values["mamba_block_size"] = cache.mamba_block_size
    if getattr(cache, "prefix_cache_retention_interval", 0) is None:  # The default is 0.
        values["prefix_cache_retention_interval"] = "None"
    # Unless it is told not to, the engine may turn the hybrid manager off for a connector.
    on_by_default = ON_BY_DEFAULT.split() + ["disable_hybrid_kv_cache_manager"] * bool(config.kv_transfer_config)
    flags = []
    for name, value in (values | describe_objects(config)).items():
        flag = name.replace("_", "-")
        if value is True or (value is False and name in on_by_default):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
        elif value and value != "auto":
            words = value if isinstance(value, list) else [value]
            flags += [f"--{flag}", *(str(word).removeprefix("torch.") for word in words)]
    return flags


def describe_launch(config: Any) -> Json:
    from vllm.platforms import current_platform

    package, line = {"npu": ("vllm-ascend", "ascend")}.get(current_platform.device_type, ("vllm", "vllm"))
    configs = present(
        config=config.model_config.hf_config.to_diff_dict(), draft=draft_config(config.speculative_config)
    )
    for each in configs.values():
        each.pop("_name_or_path", None)
    launch = {
        "model": short_name(config.model_config.model),
        "engine": f"{line}-{importlib.metadata.version(package)}",
        "flags": describe_flags(config),
        "env": {name: value for name, value in os.environ.items() if re.fullmatch(VARIABLES, name)},
        **json.loads(json.dumps(configs, default=str), parse_constant=str),
    }
    # Kept apart from `env`, as a prediction for other flags must resolve its own.
    if layout := getattr(config.cache_config, "kv_cache_layout", None):
        launch["resolved_env"] = {"VLLM_KV_CACHE_LAYOUT": layout}
    with contextlib.suppress(NotImplementedError):
        launch["device"] = current_platform.get_device_name()
        launch["device_bytes"] = current_platform.get_device_total_memory()
    return launch


def is_extensible(worker: Any) -> bool:
    return bool(getattr(worker.vllm_config.cache_config, "enable_extensible_kv_cache", False))


def capture_worker(worker: Any, stage: str = "running", plan: Any = None) -> Json:
    config, runner = worker.vllm_config, worker.model_runner
    sizes = config.parallel_config
    layers = config.compilation_config.static_forward_context
    owners = {name: getattr(layer, "kv_sharing_target_layer_name", None) for name, layer in layers.items()}
    borrowers = {name: owner for name, owner in owners.items() if owner}
    recorder = getattr(worker, "kvatlas_recorder", None)
    memory = present(
        budget=getattr(recorder, "budget", None)
        or config.cache_config.kv_cache_memory_bytes
        or getattr(worker, "available_kv_cache_memory_bytes", None),
        weights=getattr(runner, "model_memory_usage", None) or None,
        activations=getattr(worker, "peak_activation_memory", None),
        outside_torch=getattr(worker, "non_torch_memory", None),
    )
    capture: Json = {
        **HEADER,
        "stage": stage,
        "rank": worker.rank % (sizes.tensor_parallel_size * sizes.pipeline_parallel_size),
        "tensor_parallel": sizes.tensor_parallel_size,
        "pipeline_parallel": sizes.pipeline_parallel_size,
        "launch": describe_launch(config),
        "memory": {name: max(int(size), 0) for name, size in memory.items()},
    }
    if stage == "profiled":
        return capture
    capture |= describe_plan(plan or runner.kv_cache_config, config, borrowers)
    if stage == "planned":
        if is_extensible(worker):
            capture["caveats"] = ["This plan only reserves addresses. The engine may keep fewer blocks after warm-up."]
        return capture
    names = [name for group in capture["groups"] for name in group["layers"]]
    names += [name for name, owner in borrowers.items() if owner in names]
    capture |= describe_tensors({name: getattr(layers.get(name), "kv_cache", None) for name in names})
    for view in capture["views"]:
        view |= present(borrowed_from=borrowers.get(view["layer"]))
    if cache := getattr(runner, "extensible_kv_cache", None):
        if sum(buffer["size"] for buffer in capture["buffers"]) > cache.physical_bytes:
            capture["caveats"] = [f"The cache is extensible: of its addresses, {cache.physical_bytes:,} B are mapped."]
        else:
            capture["planned"][0]["size"] = capture["memory"]["budget"] = capture["num_blocks"] * cache.bytes_per_block
    return capture | present(registered=getattr(recorder, "registered", None) or None)


class Extension:
    """For --worker-extension-cls."""

    def kvatlas_capture(self) -> Json:
        return capture_worker(self)


def watch(owner: Any, name: str, before: Callable[..., Any] | None = None, after: Callable[..., Any] | None = None,
          failed: Callable[..., Any] | None = None) -> None:  # fmt: skip
    """Tells the hooks of a method's arguments, result or exception. No fault of theirs reaches the engine."""
    if not hasattr(owner, name):
        return
    original = getattr(owner, name)

    def tell(hook: Callable[..., Any] | None, *values: Any) -> None:
        try:
            if hook:
                hook(*values)
        except Exception:
            logging.getLogger("vllm.kvatlas").exception("kvatlas could not record %s", name)

    @functools.wraps(original)
    def watched(*args: Any, **kwargs: Any) -> Any:
        tell(before, *args, *kwargs.values())
        try:
            result = original(*args, **kwargs)
        except Exception as error:
            tell(failed, error)
            raise
        tell(after, result)
        return result

    setattr(owner, name, watched)


class Recorder:
    """Rewrites one rank's file at each step of the start, so that the last one survives a crash."""

    def __init__(self, worker: Any, folder: Path) -> None:
        replica = worker.vllm_config.parallel_config.data_parallel_rank
        self.worker, self.folder = worker, folder / f"replica-{replica}" if replica else folder
        self.capture: Json = {}
        self.budget: int | None = None
        self.registered: list[Json] = []
        self.registering = ""
        self.watched: set[Any] = set()
        worker.kvatlas_recorder = self
        watch(worker, "determine_available_memory", after=self.profiled)
        watch(worker, "initialize_from_config", self.planned, lambda _: self.reach("allocated"), self.failed)
        watch(worker, "compile_or_warm_up_model", after=lambda _: self.reach("running"), failed=self.failed)
        watch(worker, "extend_kv_cache", after=lambda _: self.record("running"), failed=self.failed)
        with contextlib.suppress(ImportError):
            factory = importlib.import_module("vllm.distributed.kv_transfer.kv_connector.factory")
            watch(factory.KVConnectorFactory, "create_connector", after=self.connected)

    def write(self, **more: Any) -> None:
        self.capture |= more
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"rank-{self.capture['rank']}.part"
        draft.write_text(json.dumps(self.capture))
        draft.replace(draft.with_suffix(".json"))

    def record(self, stage: str, plan: Any = None) -> None:
        self.capture = capture_worker(self.worker, stage, plan)
        self.write()

    def profiled(self, budget: int) -> None:
        self.budget = budget
        self.record("profiled")

    def planned(self, plan: Any, *_: Any) -> None:
        self.record("planned", plan)

    def reach(self, stage: str) -> None:
        """Until an extensible cache is extended, its tensors have next to no memory behind them."""
        if not is_extensible(self.worker):
            self.record(stage)

    def failed(self, error: Exception) -> None:
        self.write(error=f"{type(error).__name__}: {error}"[:400])

    def connected(self, connector: Any) -> None:
        def begin(*_: Any) -> None:
            self.registered, self.registering = [], type(connector).__name__
            self.watch_libraries()
            self.record("allocated")

        watch(connector, "register_kv_caches", begin, lambda _: setattr(self, "registering", ""))

    def watch_libraries(self) -> None:
        """By now a connector has imported its transfer library."""
        for name in [name for name in sys.modules if re.fullmatch(TRANSFER_LIBRARIES, name)]:
            library = getattr(sys.modules[name], "TransferEngine" if "mooncake" in name else "nixl_agent")
            if library in self.watched:
                continue
            self.watched.add(library)
            if "mooncake" in name:
                watch(library, "register_memory", lambda _, address, size, *__: self.register([(address, size)]))
                watch(library, "batch_register_memory", lambda _, starts, sizes, *__: self.register(zip(starts, sizes)))
            else:
                watch(library, "get_reg_descs", lambda _, ranges, *__: self.register(ranges))

    def register(self, ranges: Any) -> None:
        if self.registering and isinstance(ranges, (list, zip)):
            for each in (each for each in ranges if isinstance(each, tuple)):
                self.registered.append({"name": self.registering, "address": int(each[0]), "size": int(each[1])})
            self.write(registered=self.registered)


def register() -> None:
    """vLLM calls this in every process. It does nothing unless KVATLAS_CAPTURE names a folder."""
    if folder := os.environ.get("KVATLAS_CAPTURE"):
        module = importlib.import_module("vllm.v1.worker.worker_base")
        wrapper = getattr(module, "WorkerWrapperBase", None)
        wrapper = wrapper or importlib.import_module("vllm.worker.worker_base").WorkerWrapperBase
        watch(wrapper, "init_device", lambda self: Recorder(self.worker, Path(folder).absolute()))


if __name__ == "__main__":  # Or `python kvatlas_capture.py install` would seem to succeed.
    sys.exit("The plugin comes with kvatlas's wheel: pip install that with vLLM's Python, and set KVATLAS_CAPTURE.")
