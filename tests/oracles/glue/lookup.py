"""Finds, calls and replaces the parts of vLLM, whose places and signatures change between releases."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock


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


def call(function: Callable[..., Any], **offered: Any) -> Any:
    """With those of the arguments that this release takes."""
    return function(**{name: offered[name] for name in inspect.signature(function).parameters if name in offered})


@functools.cache
def flag_parser() -> Any:
    parser = find("utils.argparse_utils:FlexibleArgumentParser", "utils:FlexibleArgumentParser")
    return find("engine.arg_utils:EngineArgs").add_cli_args(parser())


def make_config(model: Path, flags: list[str]) -> Any:
    """As `vllm serve` does."""
    from vllm.engine.arg_utils import EngineArgs
    from vllm.usage.usage_lib import UsageContext

    arguments = flag_parser().parse_args([f"--model={model}", "--skip-tokenizer-init", *flags])
    return EngineArgs.from_cli_args(arguments).create_engine_config(UsageContext.OPENAI_API_SERVER)
