"""Reads the groups and tensors that a worker of vLLM has allocated."""

from __future__ import annotations

import re
from typing import Any

import torch

from oracles.glue.release import Stage
from oracles.glue.virtual_memory import within_reservation

GROUP_KINDS = {
    "Mamba": "mamba",
    "SlidingWindow": "sliding_window",
    "CircularBuffer": "sliding_window",
    "ChunkedLocal": "chunked_local",
    "Cross": "cross",
}


class Running:
    depth = 0  # The decoder layers of the model that this process runs.

    @classmethod
    def begin(cls, config: Any) -> None:
        cls.depth = getattr(config.model_config.hf_text_config, "num_hidden_layers", 0)


def extensible_cache(worker: Any) -> Any:
    return getattr(worker.model_runner, "extensible_kv_cache", None)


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
