"""Asks the installed vLLM how it lays out each case's cache, and writes down its answers. Needs no GPU or network."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import io
import json
import os
import re
import sys
import traceback
from collections import defaultdict
from pathlib import Path

from oracles.cases import GOLDENS, Case, Json, fold_views
from oracles.engine import Variables, in_child, load_engine
from oracles.glue.machine import CARDS, FIRST_CARD, install_card
from oracles.glue.release import Release, Stage
from oracles.journal import ENGINE, ask_all, write_down


def describe(stage: Stage) -> Json:
    """Buffers and views are read off the tensors, not the plan, so this holds for any release."""
    users: dict[tuple[int, int], set[int]] = defaultdict(set)
    viewers: dict[str, list[int]] = defaultdict(list)
    for layer, tensor in stage.tensors:
        storage = tensor.untyped_storage()
        users[storage._cdata, storage.nbytes()].add(layer)
        view = {
            "dtype": str(tensor.dtype).removeprefix("torch."),
            "shape": tensor.shape,
            "strides": tensor.stride(),
            "offset_bytes": tensor.storage_offset() * tensor.itemsize,
        }
        viewers[json.dumps(view)].append(layer)
    by_size: dict[int, list[list[int]]] = defaultdict(list)
    for (_, size), layers in users.items():
        by_size[size].append(sorted(layers))
    return ({"mapped_bytes": stage.mapped_bytes} if stage.mapped_bytes else {}) | {
        "summary": stage.figures,
        "weights_bytes": sum(parameter.nbytes for parameter in stage.parameters),
        "groups": stage.groups,
        "buffers": [{"size": size, "layers_of_each": sorted(layers)} for size, layers in by_size.items()],
        "views": fold_views([{**json.loads(view), "layers": layers} for view, layers in viewers.items()]),
    }


def name_refusal(release: Release, error: BaseException) -> Json:
    *callers, frame = traceback.extract_tb(error.__traceback__)
    text = f"{frame.name}: {type(error).__name__}: {str(error) or frame.line}"
    for name, pattern in release.REFUSALS.items():
        if found := re.search(pattern, text, re.DOTALL):
            return {"refusal": name} | {key: json.loads(value) for key, value in found.groupdict().items() if value}
    # Either a refusal that has no name yet, or a fault of the stand-ins.
    place = next((each for each in [frame, *reversed(callers)] if "/vllm" in each.filename), frame)
    return {"failure": f"{Path(place.filename).name}:{place.lineno} {text[:400]}"}


def split_flags(case: Case) -> tuple[str, list[int], list[str]]:
    """The card, the budget of each stage, and the flags that are the engine's own."""
    own = argparse.ArgumentParser(allow_abbrev=False)
    own.add_argument("--accelerator", default="")
    own.add_argument("--available-gib", "--kept-gib", default="")  # The warm-up takes nothing, so they are the same.
    options, flags = own.parse_known_args(case.flags)
    return options.accelerator, [int(float(gib) * 2**30) for gib in options.available_gib.split(",") if gib], flags


def answer(release: Release, case: Case, models: Path) -> tuple[Json, list[str]]:
    """Also the modules that the engine imported for it."""
    _, budgets, flags = split_flags(case)
    Variables.apply(case.variables)
    os.chdir(models)
    imported = set(sys.modules)
    try:
        with contextlib.redirect_stderr(io.StringIO()):  # A rejected flag prints all the others.
            found = {"stages": [describe(stage) for stage in release.start(models / case.model, flags, budgets)]}
    except (Exception, SystemExit) as error:
        return name_refusal(release, error), []
    return found, [name for name in sys.modules if name not in imported]


def put_in_card(card: str) -> None:
    if ENGINE.startswith("vllm"):
        install_card(CARDS[card or "h100"])
    elif card:
        os.environ["ORACLE_ACCELERATOR"] = card


def import_for_later_cases(modules: list[str]) -> None:
    """Importing the attention backends takes as long as the rest of a case."""
    for module in modules if ENGINE.startswith("vllm") else []:
        with contextlib.suppress(Exception):
            importlib.import_module(module)


def ask_on_card(release: Release, card: str, lines: list[str], models: Path, journal: Path) -> set[str]:
    """Leaves out the cases whose variables would come too late, and returns the names of those."""
    put_in_card(card)
    late: set[str] = set()
    for line in lines:
        case = Case.parse(line)
        if names := Variables.too_late(case.variables):
            late |= names
            continue
        try:
            found, modules = in_child(answer, release, case, models)
        except EOFError:
            found, modules = {"failure": "the process died"}, []
        write_down(journal, line, found)
        import_for_later_cases(modules)
    return late


def ask_together(lines: list[str], variables: dict[str, str], configs: Json, models: Path, journal: Path) -> set[str]:
    """Of one engine, which is imported with these variables set."""
    release = load_engine((configs[Case.parse(line).model] for line in lines), variables)
    by_card = defaultdict(list)
    for line in lines:
        by_card[split_flags(Case.parse(line))[0]].append(line)
    return set().union(*(in_child(ask_on_card, release, *each, models, journal) for each in by_card.items()))


def usual_output() -> Path:
    job = "rocm" if FIRST_CARD.gcnArchName else "layouts" if ENGINE.startswith("vllm") else "plugins"
    return GOLDENS / job / f"{ENGINE}.jsonl"


if __name__ == "__main__":
    sys.exit(ask_all(__doc__, usual_output(), ask_together))
