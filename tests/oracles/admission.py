"""Runs the installed vLLM's scheduler with no model, and writes down what its KVCacheManager hands to requests.

For each length it finds the most blocks that a request holds in prefill and while it decodes. Then it admits requests,
leaving each at that point, until the manager refuses. A case that offloads gives the host's cache instead.
"""

from __future__ import annotations

import argparse
import inspect
import itertools
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock, patch

from oracles.cases import GOLDENS, Case, Json, read_lines, read_models, read_records, write_models, write_records
from oracles.engine import Variables, in_child, installed_engine, load_engine
from oracles.glue.lookup import call

LENGTHS = (10, 100, 700, 2500)
# Prefill shares its batch with other requests, so a chunk can start anywhere. These are the worst starts.
FIRST_CHUNKS = ((1,), (14,), (63,), (188,), (255,), (512,), (1 << 20,), (1, 1000, 1000))
Chunks = tuple[int, ...]


class Refused(Exception):
    pass


class Server:
    """The engine's scheduler, with as many batches in flight as the engine would keep."""

    def __init__(self, config: Any, plan: Any) -> None:
        from vllm.v1.core import kv_cache_utils as utils
        from vllm.v1.core.sched.async_scheduler import AsyncScheduler
        from vllm.v1.core.sched.scheduler import Scheduler
        from vllm.v1.engine import core

        config.cache_config.num_gpu_blocks = plan.num_blocks
        size = hashed = config.cache_config.block_size * config.parallel_config.decode_context_parallel_size
        if hasattr(core, "resolve_kv_cache_block_sizes"):
            size, hashed = core.resolve_kv_cache_block_sizes(plan, config)
        runs_ahead = config.scheduler_config.async_scheduling
        sizes = {"block_size": size, "hash_block_size": hashed}
        self.scheduler = (AsyncScheduler if runs_ahead else Scheduler)(
            config,
            plan,
            MagicMock(should_advance=lambda _: False),
            **{name: value for name, value in sizes.items() if name in inspect.signature(Scheduler).parameters},
        )
        usual_depth = max(config.parallel_config.pipeline_parallel_size, 2 if runs_ahead else 1)
        self.depth = getattr(config, "max_concurrent_batches", usual_depth)
        self.hasher = None
        if config.cache_config.enable_prefix_caching:
            function = core.get_hash_fn_by_name(config.cache_config.prefix_caching_hash_algo)
            utils.init_none_hash(function)
            lookahead = [config.num_hash_lookahead_tokens] if hasattr(config, "num_hash_lookahead_tokens") else []
            self.hasher = utils.get_request_block_hasher(hashed, function, *lookahead)
        self.names = itertools.count(1)
        self.manager = self.scheduler.kv_cache_manager
        allocate = self.manager.allocate_slots

        def allocate_or_raise(*arguments: Any, **named: Any) -> Any:
            if (blocks := allocate(*arguments, **named)) is None:
                raise Refused
            return blocks

        self.manager.allocate_slots = allocate_or_raise

    def held(self, name: str) -> list[int]:
        groups = self.manager.coordinator.get_blocks(name)
        return [len({block.block_id for block in blocks if not block.is_null}) for blocks in groups]

    def taken_in(self, step: Any, name: str) -> list[int]:
        """From 0.36 a prefill checkpoint's block is outside the request's table. The step takes it from the pool all
        the same, and gives it back once it is scheduled."""
        detached = getattr(step, "mamba_prefill_checkpoints", None) or {}
        return [count + (name in detached.get(group, {})) for group, count in enumerate(self.held(name))]

    def run(self, prompt: int, first_chunks: Chunks) -> Iterator[tuple[int, list[int]]]:
        """Adds a request, and gives its tokens and blocks after each step. Those before it keep their blocks."""
        from vllm import SamplingParams
        from vllm.v1.outputs import ModelRunnerOutput
        from vllm.v1.request import Request

        scheduler = self.scheduler
        token = next(self.names)  # No two requests share a prefix.
        name = str(token)
        request = call(
            Request,
            request_id=name,
            prompt_token_ids=[token] * prompt,
            sampling_params=SamplingParams(max_tokens=1 << 20, ignore_eos=True),
            pooling_params=None,
            eos_token_id=None,
            block_hasher=self.hasher,
        )
        scheduler.running.clear()
        scheduler.add_request(request)
        batch = scheduler.scheduler_config.max_num_batched_tokens
        flying: deque[tuple[Any, Any]] = deque()
        for chunk in itertools.chain(first_chunks, itertools.repeat(batch)):
            scheduler.max_num_scheduled_tokens = min(chunk, batch)
            step = scheduler.schedule()
            names = list(step.num_scheduled_tokens)
            output = {
                "req_ids": names,
                "req_id_to_index": {name: 0},
                "sampled_token_ids": [[token] * (request.num_computed_tokens >= prompt) for _ in names],
                "logprobs": None,
                "prompt_logprobs_dict": {},
                "pooler_output": [],
            }
            flying.append((step, call(ModelRunnerOutput, **output)))
            yield request.num_computed_tokens, self.taken_in(step, name)
            if len(flying) == self.depth:
                scheduler.update_from_output(*flying.popleft())


def fullest(steps: list[tuple[Any, list[int]]]) -> tuple[Any, list[int]]:
    """The last step at which a request holds the most, and the most that each group ever holds."""
    return max(reversed(steps), key=lambda step: sum(step[1]))[0], [max(each) for each in zip(*(s[1] for s in steps))]


def steps_up_to(server: Server, length: int, prompt: int, first_chunks: Chunks) -> list[tuple[int, list[int]]]:
    steps = []
    for tokens, blocks in server.run(prompt, first_chunks):
        if tokens <= length:
            steps.append((tokens, blocks))
        if tokens >= length:
            return steps
    raise AssertionError


def admitted(server: Server, length: int, prompt: int, first_chunks: Chunks) -> int:
    for count in itertools.count():
        try:
            steps_up_to(server, length, prompt, first_chunks)
        except Refused:
            return count
    raise AssertionError


def measure(start: Callable[[], Server], length: int) -> Json:
    decoded, decoding = fullest(steps_up_to(start(), length, 1, ()))
    prefill = [
        ((prompt, first, tokens), blocks)
        # Where a prompt ends decides whether its last chunk saves a state on the way.
        for prompt in (length - length // 25, length)
        for first in FIRST_CHUNKS
        for tokens, blocks in steps_up_to(start(), prompt, prompt, first)
    ]
    (prompt, first, tokens), peak = fullest(prefill)
    return {
        "length": length,
        "peak_blocks": [max(pair) for pair in zip(peak, decoding)],
        "decoding_blocks": decoding,
        "admitted_at_peak": admitted(start(), tokens, prompt, first),
        # A few steps of decoding let go of what prefill took.
        "admitted_decoding": admitted(start(), decoded, max(1, decoded - 6), first),
    }


def host_cache(config: Any, plan: Any) -> Json:
    from vllm.distributed.kv_transfer.kv_connector.v1.offloading.config import build_offloading_config
    from vllm.v1.kv_offload.cpu.spec import CPUOffloadingSpec

    info = CPUOffloadingSpec(build_offloading_config(config, plan)).cpu_info
    return {"bytes": info.cpu_kv_cache_size_bytes, "tokens": info.cpu_kv_cache_size_tokens}


def start_engine(glue: Any, case: Case, models: Path) -> tuple[Any, Any]:
    """Its config and its plan of the cache."""
    from vllm.v1.engine.core import EngineCore

    Variables.apply(case.variables)
    started: list[Any] = []
    initialize = EngineCore._initialize_kv_caches

    def record(core: Any, config: Any) -> Any:
        plan = initialize(core, config)
        started.extend((config, plan[-1] if isinstance(plan, tuple) else plan))
        return plan

    with patch.object(EngineCore, "_initialize_kv_caches", record):
        glue.start(models / case.model, case.flags, [])
    config, plan = started
    return config, plan


def ask(glue: Any, line: str, models: str) -> Json:
    config, plan = start_engine(glue, Case.parse(line), Path(models))
    if config.kv_transfer_config:
        return {"host": host_cache(config, plan)}
    config.scheduler_config.max_num_seqs = 1 << 20  # Only memory is to refuse.
    return {"num_blocks": plan.num_blocks, "loads": [measure(lambda: Server(config, plan), each) for each in LENGTHS]}


def main() -> None:
    answers = GOLDENS / "admission" / f"{installed_engine()}.jsonl"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help=f"cases to add to those of {answers.name}; by default all are asked")
    cases = parser.parse_args().cases
    records = read_records(answers)
    lines = read_lines(cases) if cases else list(records)

    configs = read_models(GOLDENS / "models.json")
    glue = load_engine(configs[Case.parse(line).model] for line in lines)
    with tempfile.TemporaryDirectory() as models:
        write_models(GOLDENS / "models.json", Path(models))
        for line in lines:
            try:
                records[line] = {"engine": answers.stem, "case": line, **in_child(ask, glue, line, models)}
            except EOFError:
                print(f"no answer: {line}")
            write_records(answers, records.values())


if __name__ == "__main__":
    main()
