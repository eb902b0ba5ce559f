"""Stands in for what a model's repository holds besides config.json: its own code, tokenizer and generation config."""

from __future__ import annotations

import contextlib
import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

TOKEN = 7


def config_class(kind: str) -> Any:
    """The installed class, or else one without defaults that builds its nested configs in the same way."""
    from transformers import CONFIG_MAPPING, PretrainedConfig
    from vllm.transformers_utils.config import _CONFIG_REGISTRY

    if kind in _CONFIG_REGISTRY:
        return _CONFIG_REGISTRY[kind]
    if kind in CONFIG_MAPPING:
        return CONFIG_MAPPING[kind]

    def initialize(self: Any, **values: Any) -> None:
        for key, value in values.items():
            if isinstance(value, dict) and "model_type" in value:
                values[key] = config_class(value["model_type"])(**value)
        PretrainedConfig.__init__(self, **values)

    return type("StandIn", (PretrainedConfig,), {"model_type": kind, "__init__": initialize})


def stand_in_for_remote_code(model: Path) -> None:
    from vllm.transformers_utils.config import _CONFIG_REGISTRY

    kind = json.loads((model / "config.json").read_text()).get("model_type")
    if (found := config_class(kind)).__name__ == "StandIn":
        _CONFIG_REGISTRY[kind] = found


def stand_in_for_files(config: Any) -> None:
    """Model classes look up their placeholder tokens and sampling settings as they are built."""
    model_config = config.model_config
    if getattr(model_config.multimodal_config, "language_model_only", False) and config.parallel_config.world_size == 1:
        excuse_towers()
    vocabulary: dict[str, int] = defaultdict(lambda: TOKEN, {"<|imgpad|>": TOKEN, "<|endoftext|>": TOKEN})
    tokenizer = MagicMock(vocab=vocabulary)
    tokenizer.get_vocab.return_value = vocabulary
    tokenizer.encode.return_value = [TOKEN]
    tokenizer.convert_tokens_to_ids.return_value = TOKEN
    answers = {"cached_tokenizer_from_config": tokenizer, "get_hf_file_to_dict": vocabulary}
    for path, module in list(sys.modules.items()):
        if path.startswith(("vllm.models.", "vllm.model_executor.models.")):
            for name in answers.keys() & vars(module).keys():
                setattr(module, name, lambda *_, answer=answers[name], **__: answer)
    if getattr(model_config, "is_diffusion", False):
        sampler = {"_cls_name": "EntropyBoundSamplerConfig", "entropy_bound": 0.1}
        settings = {"sampler_config": sampler, "stability_threshold": 1, "confidence_threshold": 0.1}
        type(model_config).try_get_generation_config = lambda _: {**settings, "t_min": 0.4, "t_max": 0.8}


def excuse_towers() -> None:
    """A tower keeps no cache, so a config that is served for text alone need not describe one well enough to build."""
    from vllm.model_executor.models.interfaces import SupportsMultiModal

    @contextlib.contextmanager
    def excused(*_: Any, **__: Any) -> Iterator[None]:
        with contextlib.suppress(Exception):
            yield

    SupportsMultiModal._mark_tower_model = excused
