"""Makes memory snapshots in the form that torch.cuda.memory._dump_snapshot writes."""

from __future__ import annotations

from typing import Any

Json = dict[str, Any]
MIB = 1 << 20


def stack(*names: str) -> list[Json]:
    """Innermost first, under a native frame."""
    native = {"name": "c10::cuda::CUDACachingAllocator::malloc", "filename": "??", "line": 0}
    return [native, *({"name": name, "filename": "/vllm/runner.py", "line": 7} for name in names)]


def block(size: int, frames: list[Json] | None = None, state: str = "active_allocated", asked: int = 0) -> Json:
    return {"size": size, "requested_size": asked or size, "state": state, "frames": frames or []}


def segment(address: int, blocks: list[Json], device: int = 0) -> Json:
    reached = address
    for each in blocks:
        each["address"] = reached
        reached += each["size"]
    return {
        "device": device,
        "address": address,
        "total_size": reached - address,
        "stream": 0,
        "segment_type": "large",
        "segment_pool_id": (0, 0),
        "is_expandable": False,
        "frames": [],
        "blocks": blocks,
    }


def snapshot(segments: list[Json], events: list[Json] | None = None) -> Json:
    settings = {"max_split_size": -1, "garbage_collection_threshold": 0.0, "expandable_segments": False}
    return {"segments": segments, "device_traces": [events or []], "allocator_settings": settings}
