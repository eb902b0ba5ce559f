"""Stands in for Ascend's plugin: an npu is the CPU under another name. It proves nothing of a real one.

NPU_NAME and NPU_FREE_MIB describe the card, NPU_FAULT is what torch.zeros does to a cache, and the calls that would
open a context or take memory are listed in the file NPU_CALLS.
"""

from __future__ import annotations

import os
import signal
from types import SimpleNamespace
from typing import Any

import torch

TOTAL = 29 << 30
SETTINGS = os.environ.get("PYTORCH_NPU_ALLOC_CONF")
real_zeros, real_to = torch.zeros, torch.Tensor.to
sizes: list[int] = []


def note(call: str) -> None:
    with open(os.environ["NPU_CALLS"], "a") as calls:
        print(call, file=calls)


def zeros(size: int, dtype: Any, device: str) -> Any:
    assert device != "cpu"
    if size > 1 << 20:
        note("zeros")
        sizes.append(size)
        fault = os.environ.get("NPU_FAULT") if len(sizes) == 3 else None
        if fault == "full":
            raise RuntimeError("NPU out of memory. Tried to allocate 2.00 MiB")
        if fault == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
    return real_zeros(size, dtype=dtype)


def to(tensor: Any, target: Any, **options: Any) -> Any:
    return tensor if isinstance(target, str) else real_to(tensor, target, **options)


print("a plugin's greeting, with no newline", end="", flush=True)
torch.zeros, torch.empty, torch.Tensor.to = zeros, zeros, to
torch.npu = SimpleNamespace(
    device_count=lambda: 2,
    set_device=lambda index: note(f"open {index} {SETTINGS}"),
    get_device_name=lambda _: os.environ.get("NPU_NAME", "Ascend910B4"),
    mem_get_info=lambda: ((int(os.environ.get("NPU_FREE_MIB", 4096)) << 20) - sum(sizes), TOTAL),
    memory_stats=dict,
    memory_allocated=lambda: sum(sizes) + 1,
    max_memory_allocated=lambda: sum(sizes) + 2,
    memory_reserved=lambda: sum(sizes) + 3,
    **dict.fromkeys(["synchronize", "empty_cache", "reset_peak_memory_stats"], lambda: None),
)
