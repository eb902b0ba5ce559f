"""A function for each command. They put words together; the program does all the rest."""

from __future__ import annotations

import itertools
import json
import os
import shlex
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Union, cast

from ._program import GATE_FAILED, Error, GateFailed, InputError, message_of, run
from ._results import AdviceResult, Comparison, ReplayResult, Result, parse
from ._words import Flags, option_words, split
from .capture import capture_tensors

Source = Union[str, os.PathLike[str], Mapping[str, Any]]
Variables = Mapping[str, object]


def ask(
    command: str, sources: Iterable[Source | None], flags: Flags, env: Variables | None, options: Mapping[str, object]
) -> Any:
    words, given = [command], ""
    with tempfile.TemporaryDirectory(prefix="kvatlas-") as folder:
        for source in sources:
            if isinstance(source, Mapping) and not given:
                given = json.dumps(dict(source))
                words.append("-")
            elif isinstance(source, Mapping):
                Path(folder, "after.json").write_text(json.dumps(dict(source)))
                words.append(f"{folder}/after.json")
            elif source is not None:
                words.append(os.path.expanduser(source))
        done = run([*words, *split(flags), *option_words(options), "--format", "json"], given, env)
    if not done.stdout.startswith("{"):
        raise InputError("the flags must leave the result to Python: use its save() for -o, and help() for --help")
    result = parse(done.stdout)
    if done.returncode == GATE_FAILED:
        failure = GateFailed(message_of(done))
        failure.result = result
        raise failure
    return result


def inspect(
    source: Source | None = None, flags: Flags = "", *, env: Variables | None = None, **options: object
) -> Result:
    """Plans one layout, as `kvatlas inspect` does.

    source:  what the command takes, such as a model's folder, a Hub id or a log; or a dict, such as a config or a
             result. None goes with `command="vllm serve ..."`.
    flags:   the engine's flags and kvatlas's options, as they would be typed, or as a list of words.
    env:     variables to add to this process's. None takes one away.
    options: more flags and options: accelerator="h200" is --accelerator h200. True gives the bare flag, False its
             --no- form, a dict its JSON, and None nothing.

    Raises InputError for bad input, GateFailed if `fail_on` or `min_requests` is not met, and Error for the rest.
    """
    return cast(Result, ask("inspect", [source], flags, env, options))


def advise(
    source: Source | None = None, flags: Flags = "", *, env: Variables | None = None, **options: object
) -> AdviceResult:
    """Ranks the changes that would help, in `.advice`. The arguments are those of `inspect`."""
    return cast(AdviceResult, ask("advise", [source], flags, env, options))


def replay(
    source: Source | None = None, flags: Flags = "", *, env: Variables | None = None, **options: object
) -> ReplayResult:
    """Runs `workload="chat"` or `trace=PATH` through the scheduler, into `.replay`. Otherwise as `inspect`."""
    return cast(ReplayResult, ask("replay", [source], flags, env, options))


def compare(
    first: Source,
    second: Source | None = None,
    flags: Flags = "",
    *,
    before: Flags = "",
    after: Flags = "",
    env: Variables | None = None,
    **options: object,
) -> Comparison:
    """What differs between two sources, or between one source's `before` and `after` flags, and why.

    With one source, the flags of both sides may stand in the place of the second. Otherwise as `inspect`.
    """
    if isinstance(second, str) and second.lstrip().startswith("-"):
        flags = [*split(second), *split(flags)]
        second = None
    sides = {"before": shlex.join(split(before)) or None, "after": shlex.join(split(after)) or None}
    return cast(Comparison, ask("compare", [first, second], flags, env, {**options, **sides}))


def non_tensor(value: object) -> str | None:
    """The type of the first thing in a layer's cache that is not a PyTorch tensor."""
    if isinstance(value, (list, tuple, Mapping)):
        return next(filter(None, map(non_tensor, value.values() if isinstance(value, Mapping) else value)), None)
    return None if value is None or hasattr(value, "untyped_storage") else type(value).__name__


def inspect_tensors(
    kv_caches: Mapping[Any, Any] | Sequence[Any],
    num_blocks: int | None = None,
    *,
    groups: Iterable[Mapping[str, Any]] | None = None,
    **options: object,
) -> Result:
    """Checks PyTorch tensors, on any device, for collisions. It reads addresses, shapes and strides, and no contents.

    kv_caches:  each layer's tensor or tensors, in a dict by name or in a list.
    num_blocks: by default it is read off the shapes.
    groups:     the KV cache groups, such as {"layers": [0, 1], "block_size": 16}; see `kvatlas capture-schema`.
                Layers of two groups may give one id the same bytes, and layers of one may not. Without groups that
                cannot be told, so such layers get a warning.
    """
    if hasattr(kv_caches, "shape"):
        raise InputError("kv_caches is one array; give a list or a dict with each layer's")
    layers = kv_caches if isinstance(kv_caches, Mapping) else dict(enumerate(kv_caches))
    # What was passed over would pass every check.
    for name, value in layers.items():
        if kind := non_tensor(value):
            raise InputError(f"layer {name} holds {kind}, which is not a PyTorch tensor")
    capture = capture_tensors(layers, num_blocks)
    if not capture["views"]:
        raise InputError("kv_caches has no tensor with elements, so there is nothing to check")
    if groups is not None:
        capture["groups"] = [{**group, "layers": [str(layer) for layer in group["layers"]]} for group in groups]
    return cast(Result, ask("inspect", [capture], "", None, options))


def sweep(
    models: Source | Iterable[Source],
    accelerators: str | Iterable[str] | None = None,
    flags: str | Iterable[str] = "",
    *,
    engines: str | Iterable[str] | None = None,
    env: Variables | None = None,
    **options: object,
) -> list[dict[str, Any]]:
    """Inspects every combination, and gives a flat row for each, as `pandas.DataFrame` takes them.

    A layout that does not start is a row like any other. Bad input raises, and names its combination.
    """

    def each(values: Any) -> list[Any]:
        return [values] if values is None or isinstance(values, (str, os.PathLike, Mapping)) else list(values)

    def row(model: Source, accelerator: str | None, engine: str | None, line: str) -> dict[str, Any]:
        chosen = {name: value for name, value in (("accelerator", accelerator), ("engine", engine)) if value}
        name = None if isinstance(model, Mapping) else os.fspath(model)
        try:
            result: Result = ask("inspect", [model], line, env, {**options, **chosen})
        except Error as error:
            error.args = (f"{' '.join(filter(None, [name, accelerator, engine, line]))}: {error}",)
            raise
        plan, capacity = result["plan"] or {}, result["capacity"] or {}
        return {
            "model": name or result["scenario"]["model"],
            "accelerator": plan.get("accelerator"),
            "engine": plan.get("engine"),
            "flags": line,
            "request_len": capacity.get("request_len"),
            "budget_is_estimate": result.summary.budget_is_estimate,  # Early, as pandas hides the middle columns.
            **{key: value for key, value in result.summary.items() if key != "estimate_range"},
            "errors": len(result.errors),
            "warnings": len(result.warnings),
        }

    cases = itertools.product(each(models), each(accelerators), each(engines), each(flags))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(lambda case: row(*case), cases))
