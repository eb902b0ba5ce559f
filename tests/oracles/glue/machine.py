"""A card that exists only by name. Tensors go to PyTorch's meta device, which keeps shapes and strides but no data."""

from __future__ import annotations

import importlib.abc
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from typing import Any
from unittest.mock import MagicMock

import torch

META = torch.device("meta")


@dataclass(frozen=True)
class Card:
    """The fields of torch.cuda.get_device_properties that an engine reads."""

    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int = 128
    gcnArchName: str = ""  # AMD's alone.
    is_integrated: bool = False


# By their names in resources/accelerators.json.
CARDS = {
    "h100": Card("NVIDIA H100 80GB HBM3", 9, 0, 80 << 30),
    "b200": Card("NVIDIA B200", 10, 0, 180 << 30),
    "a100": Card("NVIDIA A100-SXM4-80GB", 8, 0, 80 << 30),
    "l40s": Card("NVIDIA L40S", 8, 9, 45 << 30),
    "rtx-pro-6000": Card("NVIDIA RTX PRO 6000 Blackwell Server Edition", 12, 0, 96 << 30),
    "mi300x": Card("AMD Instinct MI300X", 9, 4, 192 << 30, 304, "gfx942"),
}
# The engine settles on NVIDIA or AMD as it is imported, so one process runs the cards of one maker.
FIRST_CARD = CARDS.get(os.environ.get("ORACLE_CHIP", ""), CARDS["h100"])


class Idle:
    """A stream or an event. It is a class, because annotations name it."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self.cuda_stream = 0

    def __getattr__(self, _: str) -> Any:
        return MagicMock()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: Any) -> None:
        pass


class CompiledOperators:
    """At start-up they are only asked whether the card supports something."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        operator = MagicMock(side_effect=lambda *_: "fp4" not in name or torch.cuda.get_device_capability()[0] >= 10)
        setattr(self, name, operator)
        return operator


def install_card(card: Card) -> None:
    answers = {
        "get_device_properties": card,
        "get_device_name": card.name,
        "get_device_capability": (card.major, card.minor),
        "current_device": META,
        "Event": MagicMock(),
    }
    for function, answer in answers.items():
        setattr(torch.cuda, function, lambda *_, answer=answer, **__: answer)


def stub_modules(names: Iterable[str]) -> None:
    sys.modules.update({name: MagicMock(__spec__=ModuleSpec(name, None)) for name in names})


class Absent(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Stands in for whole packages that only drive a device."""

    def __init__(self, *packages: str) -> None:
        self.packages = packages
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        is_absent = any(f"{name}.".startswith(f"{package}.") for package in self.packages)
        return ModuleSpec(name, self, is_package=True) if is_absent else None

    def create_module(self, spec: ModuleSpec) -> Any:
        return MagicMock(__name__=spec.name, __spec__=spec, __path__=[], __version__="0")

    def exec_module(self, module: Any) -> None:
        pass


class OnMetaDevice(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Catches a model's code where it names a device itself, or reads a tensor back."""

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in (torch.Tensor.tolist, torch.Tensor.item, torch.Tensor.cpu) and args[0].is_meta:
            return function(torch.zeros_like(args[0], device="cpu"))
        if function is torch.equal and args[0].is_meta:
            return True  # A draft asks whether it can share the model's embeddings.
        named = {name: value for name, value in (kwargs or {}).items() if name != "pin_memory"}
        if function is torch.Tensor.to and "cuda" in str(args[1:2]):
            args = (args[0], META, *args[2:])
        if function is torch.Tensor.cuda:
            return args[0].to(META)
        if isinstance(named.get("device"), int) or "cuda" in str(named.get("device")):
            named = {**named, "device": META}
        return function(*args, **named)
