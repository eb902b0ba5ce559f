"""Asks the installed vLLM how many bytes each case's model holds once it is built. Needs no GPU or network."""

from __future__ import annotations

import argparse
import copy
import re
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import torch

from oracles.cases import (
    GOLDENS,
    Case,
    Json,
    add_models_option,
    read_lines,
    read_models,
    read_records,
    write_models,
    write_records,
)
from oracles.engine import Variables, in_child, installed_engine, load_engine
from oracles.glue import workers
from oracles.glue.lookup import find
from oracles.glue.machine import CARDS, install_card


def held_bytes(model: Any) -> Counter[str]:
    """Parameters, buffers and adapters, by their names without numbers. Bytes that two of them share count once."""
    held: Counter[str] = Counter()
    seen = set()
    for path, module in model.named_modules():
        adapters = [(name, value) for name, value in vars(module).items() if re.search(r"lora_[ab]_stacked", name)]
        for name, value in [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False), *adapters]:
            for tensor in torch.utils._pytree.tree_leaves(value):
                if (storage := tensor.untyped_storage())._cdata not in seen:
                    seen.add(storage._cdata)
                    held[re.sub(r"\.\d+", "", f"{path}.{name}")] += storage.nbytes()
    return held


def stand_in_for_expert_kernel() -> None:
    """LoRA wraps the experts' kernel, which exists only once their weights are loaded."""
    layers = find("lora.layers.fused_moe")
    initialize = layers.FusedMoEWithLoRA.__init__

    def with_kernel(self: Any, experts: Any) -> None:
        kernel = MagicMock(is_monolithic=False, impl=MagicMock(spec=layers.FusedMoEKernelModularImpl))
        experts.routed_experts.quant_method.moe_kernel = kernel
        experts.routed_experts._ensure_moe_quant_config_init = experts._replace_quant_method = MagicMock()
        initialize(self, experts)

    layers.FusedMoEWithLoRA.__init__, layers.FusedMoEModularMethod = with_kernel, MagicMock()
    layers.FusedMoEWithLoRA.set_mapping = MagicMock()


def build(model: Path, flags: list[str]) -> list[Any]:
    """The model of the first rank of each stage."""
    config = workers.configure(model, flags)
    if config.lora_config:
        stand_in_for_expert_kernel()
    stages = range(config.parallel_config.pipeline_parallel_size)
    return [workers.make_worker(copy.deepcopy(config), stage).model_runner.get_model() for stage in stages]


def answer(case: Case, models: Path, lists_tensors: bool) -> Json:
    own = argparse.ArgumentParser(allow_abbrev=False)
    own.add_argument("--accelerator", default="h100")
    options, flags = own.parse_known_args(case.flags)
    Variables.apply(case.variables)
    install_card(CARDS[options.accelerator])
    try:
        stages = [held_bytes(model) for model in build(models / case.model, flags)]
        return {"bytes": [held.total() for held in stages]} | ({"tensors": stages} if lists_tensors else {})
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return {"failure": f"{Path(frame.filename).name}:{frame.lineno} {error!r:.400}"}


def main() -> int:
    engine = installed_engine()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, default=GOLDENS / "weights/cases.txt")
    parser.add_argument("--output", type=Path, default=GOLDENS / f"weights/{engine}.jsonl")
    parser.add_argument("--tensors", action="store_true", help="also list the bytes by the tensors' names")
    add_models_option(parser)
    options = parser.parse_args()

    kept = {case: record for case, record in read_records(options.output).items() if "failure" not in record}
    lines = read_lines(options.cases)
    configs = read_models(options.models)
    load_engine(configs[Case.parse(line).model] for line in lines if line not in kept)

    with tempfile.TemporaryDirectory() as models:
        write_models(options.models, Path(models))
        for line in (line for line in lines if line not in kept):
            kept[line] = {"case": line, **in_child(answer, Case.parse(line), Path(models), options.tensors)}
            write_records(options.output, kept.values())
    write_records(options.output, (kept[line] for line in lines))
    failures = [line for line in lines if "failure" in kept[line]]
    for line in failures:
        print(f"{line}\n    {kept[line]['failure']}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
