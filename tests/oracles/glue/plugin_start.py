"""What the glue of the hardware plugins shares: vLLM's start-up, run around workers that each plugin's glue makes."""

from __future__ import annotations

import contextlib
import importlib
import logging
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch

from oracles.cases import Json
from oracles.glue import workers
from oracles.glue.lookup import flag_parser, make_config
from oracles.glue.machine import META
from oracles.glue.reading import Running, layer_number, read_group
from oracles.glue.release import Stage
from oracles.glue.repository import stand_in_for_remote_code

SCRATCH = tempfile.TemporaryDirectory()  # For the logs and caches that a plugin writes under its home.


class OffDevice(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Sends to the meta device whatever names an NPU, and pins nothing."""

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (torch.Tensor.tolist, torch.Tensor.item, torch.Tensor.cpu) and args[0].is_meta:
            return function(torch.zeros_like(args[0], device="cpu"))
        if function is torch.equal and args[0].is_meta:
            return True  # Draft layers ask whether they can share the model's embeddings.
        named = {key: value for key, value in (kwargs or {}).items() if key != "pin_memory"}
        if "npu" in str(named.get("device")):
            named["device"] = META
        if function is torch.Tensor.to:
            args = [META if isinstance(arg, str | torch.device) and "npu" in str(arg) else arg for arg in args]
        return function(*args, **named)


def refusals(own: dict[str, str]) -> dict[str, str]:
    """vLLM's, and before them the plugin's own."""
    return {
        name: "|".join(filter(None, (own.get(name), workers.REFUSALS.get(name)))) for name in own | workers.REFUSALS
    }


def stay_offline() -> None:
    """The plugins ask their cloud about the machine. Those calls are replaced, and this stops any that was missed."""

    def refuse(event: str, _arguments: Any) -> None:
        if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
            raise RuntimeError(f"The oracle uses no network, but the engine called {event}")

    sys.addaudithook(refuse)
    os.environ.update(VLLM_CONFIGURE_LOGGING="0", HOME=SCRATCH.name)


def replace(target: str, value: Any) -> None:
    patch(target, value, create=True).start()


def preload(architectures: set[str]) -> None:
    """Whatever is imported now, no case has to import again."""
    from vllm.model_executor.models import registry

    replace("vllm.utils.network_utils.get_open_ports_list", lambda count: [0] * count)
    replace("vllm.config.parallel.get_open_ports_list", lambda count: [0] * count)
    registry._run_in_subprocess = lambda inspect: inspect()
    importlib.import_module("vllm.v1.engine.core")
    importlib.import_module("vllm.compilation.backends")
    flag_parser()
    for name in architectures:
        workers.preload(name)


def configure(model: Path, flags: list[str]) -> Any:
    logging.disable(logging.CRITICAL)
    stand_in_for_remote_code(model)
    config = make_config(model, flags)
    Running.begin(config)
    return config


class Executor:
    """vLLM's own executor, but its calls go to the first worker of each stage, in this process."""

    def __init__(self, config: Any, heads: list[Any], enter: Callable[[Any, int], Any]) -> None:
        self.vllm_config, self.workers, self.enter = config, heads, enter
        self.plans: list[Any] = []

    def __getattr__(self, name: str) -> Any:
        from vllm.v1.executor.abstract import Executor as Real

        return getattr(Real, name).__get__(self)

    def collective_rpc(self, method: str, timeout: Any = None, args: Any = (), kwargs: Any = None) -> list[Any]:
        results = []
        for index, worker in enumerate(self.workers if method != "compile_or_warm_up_model" else []):
            if method == "initialize_from_config":
                self.plans.append(args[0][index])
            own = [self.plans[index]] if method == "initialize_from_config" else args
            with self.enter(worker.vllm_config, index):
                results.append(getattr(worker, method)(*own, **(kwargs or {})))
        return results


def record_log() -> list[str]:
    lines: list[str] = []
    replace("gc.collect", lambda *_: 0)  # A collection would make each child copy the whole heap.

    def record(_logger: Any, message: Any, *values: Any, **_: Any) -> None:
        if "Maximum concurrency" in str(message):
            message = message.replace("%.2fx", "%.6fx")
        with contextlib.suppress(TypeError, ValueError):
            lines.append(str(message) % values)

    replace("logging.Logger.info", record)
    replace("logging.Logger.handle", lambda *_: None)
    return lines


def run_core(config: Any, heads: list[Any], enter: Callable[[Any, int], Any]) -> list[Any]:
    """Each stage's plan, once its worker has allocated it."""
    from vllm.v1.engine.core import EngineCore

    executor = Executor(config, heads, enter)
    core = SimpleNamespace(model_executor=executor, collective_rpc=executor.collective_rpc, vllm_config=config)
    EngineCore._initialize_kv_caches(core, config)
    return executor.plans


def logged_figures(log: list[str]) -> Json:
    text = "\n".join(log)
    tokens = re.search(r"KV cache size: ([\d,]+) tokens", text)
    concurrency = re.search(r"tokens per request: ([\d.]+)x", text)
    padding = re.search(r"Padding mamba page size by ([\d.]+)%", text)
    return {
        "kv_cache_tokens": tokens and int(tokens[1].replace(",", "")),
        "max_concurrency": concurrency and float(concurrency[1]),
        "logged_padding_percent": padding and float(padding[1]),
    }


def read_stage(config: Any, block_size: int, plan: Any, caches: Iterable[tuple[str, Any]], log: list[str]) -> Stage:
    tensors = [
        (layer_number(name), tensor)
        for name, cache in caches
        for tensor in torch.utils._pytree.tree_leaves(cache)
        if tensor is not None and tensor.dim() > 1  # A layer without a cache keeps an empty placeholder.
    ]
    figures = {
        "block_size": block_size,
        "num_blocks": plan.num_blocks,
        "max_model_len": config.model_config.max_model_len,
    }
    groups = [read_group(group, set()) for group in plan.kv_cache_groups if group.layer_names]
    return Stage(figures | logged_figures(log), groups, [], tensors)
