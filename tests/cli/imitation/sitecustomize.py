"""With NPU_AS_CUDA, the imitated card stands in for an L40S too."""

import importlib
import os
from types import SimpleNamespace

if os.environ.get("NPU_AS_CUDA"):
    plugin = importlib.import_module("torch_npu")
    card = SimpleNamespace(name="NVIDIA L40S", total_memory=plugin.TOTAL, major=8, minor=9)
    vars(plugin.torch.cuda).update(
        vars(plugin.torch.npu),
        get_device_name=lambda _: card.name,
        get_device_properties=lambda _: card,
        device_memory_used=lambda _: plugin.TOTAL - plugin.torch.npu.mem_get_info()[0],
    )
