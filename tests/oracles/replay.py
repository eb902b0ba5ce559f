"""Sends traces through the scheduler that the installed engine builds for itself, with no model behind it.

Until all requests have finished, the load repeats this:
1. Submit requests in the trace's order while fewer than --concurrency are unfinished.
2. If any is unfinished, schedule one step.
3. If as many steps are in flight as the engine allows, or none is unfinished, complete the oldest step.

A completed step gives each request past its prompt one token, and ends the host cache's copies that the step began.
No draft is proposed. An asynchronous scheduler makes room for drafts before it sees them, and those are all rejected.
ORACLE_STEPS names a file to which every step is added, with the blocks of its requests.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import sys
import traceback
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock, patch

from oracles.admission import start_engine
from oracles.cases import GOLDENS, Case, Json
from oracles.engine import Variables, in_child, load_engine
from oracles.glue.lookup import call
from oracles.glue.release import Release
from oracles.journal import ENGINE, ask_all, write_down
from oracles.layouts import import_for_later_cases, name_refusal, put_in_card, split_flags
from oracles.traces import Load, split_load

FIRST_REPLY_TOKEN = 1 << 30  # Above every id of a trace.
PATIENCE = 3000  # So many steps without a token of output mean that the scheduler will never finish.
# What is refused only as the scheduler is built.
LATE_REFUSALS = r"|Invalid prefix_match_unit|not divisible by tokens_per_hash|must be divisible by hash_block_size"


def dump(describe: Callable[[], Json]) -> None:
    if path := os.environ.get("ORACLE_STEPS"):
        with open(path, "a") as file:
            print(json.dumps(describe()), file=file)


def build_core(config: Any, plan: Any) -> Any:
    """EngineCore chooses the scheduler's class, the block sizes, the hasher and the batches in flight."""
    module = importlib.import_module("vllm.v1.engine.core")
    with contextlib.ExitStack() as patches:
        patches.enter_context(patch.object(module.EngineCore, "_initialize_kv_caches", return_value=plan))
        for name in ("freeze_gc_heap", "enable_envs_cache", "measure_encoder_output_widths"):
            patches.enter_context(patch.object(module, name, create=True))
        # It needs the repository's processor, and no request has media.
        budget = MagicMock(encoder_compute_budget=0, encoder_cache_size=0)
        patches.enter_context(patch("vllm.v1.core.sched.scheduler.MultiModalBudget", return_value=budget))
        executor = MagicMock(**{"get_kv_connector_handshake_metadata.return_value": None})
        return module.EngineCore(config, lambda _: executor, False)


class Run:
    def __init__(self, core: Any, load: Load) -> None:
        self.core, self.load, self.scheduler = core, load, core.scheduler
        self.pool = self.scheduler.kv_cache_manager.block_pool
        self.rows = load.rows()
        self.hits: dict[int, int] = {}
        self.host_hits: dict[int, int] = {}
        self.rejected: list[int] = []
        self.totals = dict.fromkeys(("computed_tokens", "preemptions", "peak_blocks", "peak_running", "steps"), 0)
        self.last_output_step = 0

    def submit(self, number: int) -> None:
        from vllm import SamplingParams
        from vllm.v1.request import Request

        row = self.rows[number]
        # InputProcessor._validate_prompt_len wants room for one token. A longer reply is cut short by the scheduler.
        if row["input_length"] >= self.scheduler.max_model_len:
            self.rejected.append(number)
            return
        prompt = [row["hash_ids"][place // self.load.trace_block] for place in range(row["input_length"])]
        sampling = SamplingParams(max_tokens=max(1, row["output_length"]), ignore_eos=True)
        named = {"request_id": str(number), "prompt_token_ids": prompt, "block_hasher": self.core.request_block_hasher}
        self.scheduler.add_request(call(Request, sampling_params=sampling, pooling_params=None, **named))

    def finished_copies(self, step: Any) -> Any:
        """What the OffloadingConnector's workers would report together."""
        from vllm.distributed.kv_transfer.kv_connector.v1.offloading.common import OffloadingWorkerMetadata
        from vllm.v1.outputs import KVConnectorOutput

        jobs = step.kv_connector_metadata
        workers = self.core.vllm_config.parallel_config.world_size
        done = OffloadingWorkerMetadata(completed_jobs=dict.fromkeys([*jobs.store_jobs, *jobs.load_jobs], workers))
        loaded = {job.req_id for job in jobs.load_jobs.values()}
        return KVConnectorOutput(finished_recving=loaded, kv_connector_worker_meta=done)

    def next_token(self, name: str) -> int:
        row, request = self.rows[int(name)], self.scheduler.requests.get(name)
        if not (request and row.get("ids_cover_output")):
            return FIRST_REPLY_TOKEN + int(name)
        return int(row["hash_ids"][request.num_tokens // self.load.trace_block])

    def complete(self, step: Any, sampling: set[str]) -> None:
        from vllm.v1.outputs import ModelRunnerOutput

        names = list(step.num_scheduled_tokens)
        if sampling:
            self.last_output_step = self.totals["steps"]
        output = call(
            ModelRunnerOutput,
            req_ids=names,
            req_id_to_index={name: index for index, name in enumerate(names)},
            sampled_token_ids=[[self.next_token(name)] if name in sampling else [] for name in names],
            kv_connector_output=self.finished_copies(step) if self.scheduler.connector else None,
        )
        self.scheduler.update_from_output(step, output)

    def schedule(self) -> tuple[Any, set[str]]:
        """Also the requests for which the step samples a token."""
        step, totals = self.scheduler.schedule(), self.totals
        for request in step.scheduled_new_reqs:
            if int(request.req_id) in self.hits:
                continue
            self.hits[int(request.req_id)] = request.num_computed_tokens
            if self.scheduler.connector:
                stats = self.scheduler.requests[request.req_id].prefill_stats
                self.host_hits[int(request.req_id)] = request.num_computed_tokens - stats.num_local_cached_tokens
        held = self.pool.num_gpu_blocks - 1 - self.pool.get_num_free_blocks()
        totals["computed_tokens"] += step.total_num_scheduled_tokens
        totals["preemptions"] += len(step.preempted_req_ids or ())
        totals["peak_blocks"] = max(totals["peak_blocks"], held)
        totals["peak_running"] = max(totals["peak_running"], len(self.scheduler.running))
        dump(lambda: {"step": totals["steps"], "held": held} | self.describe(step))
        totals["steps"] += 1
        return step, {name for name in step.num_scheduled_tokens if not self.scheduler.requests[name].is_prefill_chunk}

    def describe(self, step: Any) -> Json:
        requests, manager = self.scheduler.requests, self.scheduler.kv_cache_manager
        return {
            # The first token of each request's chunk, and its length.
            "scheduled": {
                name: [requests[name].num_computed_tokens - count, count]
                for name, count in step.num_scheduled_tokens.items()
            },
            "preempted": sorted(step.preempted_req_ids or ()),
            "blocks": {name: manager.get_block_ids(name) for name in step.num_scheduled_tokens},
            "cached": [block.block_id for block in self.pool.blocks if block.block_hash is not None],
            "free": [block.block_id for block in self.pool.free_block_queue.get_all_free_blocks()],
        }

    def answer(self) -> Json:
        unsent, flying = deque(range(len(self.rows))), deque[tuple[Any, set[str]]]()
        unfinished = self.scheduler.get_num_unfinished_requests
        while unsent or flying or unfinished():
            while unsent and unfinished() < self.load.concurrency:
                self.submit(unsent.popleft())
            if unfinished():
                flying.append(self.schedule())
            if flying and (len(flying) >= self.core.batch_queue_size or not unfinished()):
                self.complete(*flying.popleft())
            if self.totals["steps"] > self.last_output_step + PATIENCE:
                return {"num_blocks": self.pool.num_gpu_blocks, "stalls": True}
        numbers = range(len(self.rows))
        answer: Json = {"num_blocks": self.pool.num_gpu_blocks, "hit_tokens": sum(self.hits.values()), **self.totals}
        answer |= {"rejected": self.rejected, "request_hit_tokens": [self.hits.get(number, 0) for number in numbers]}
        if self.scheduler.connector:
            answer["request_host_hit_tokens"] = [self.host_hits.get(number, 0) for number in numbers]
        return answer


def send(release: Release, config: Any, plan: Any, line: str) -> Json:
    try:
        core = build_core(config, plan)
        coordinator = core.scheduler.kv_cache_manager.coordinator
        classes = [type(each).__name__ for each in (core.scheduler, coordinator, *coordinator.single_type_managers)]
        dump(lambda: {"case": line, "classes": classes})
    except Exception as error:
        return name_refusal(release, error)
    try:
        return Run(core, split_load(line)[1]).answer()
    except AssertionError as error:  # The engine's own, which would end a server too.
        return {"crashes": traceback.extract_tb(error.__traceback__)[-1].line}


def start_and_send(release: Release, case: Case, lines: list[str], models: Path) -> tuple[list[Json], list[str]]:
    """Each line's answer, from one start. Also the modules that the engine imported for it."""
    card, _, flags = split_flags(case)
    put_in_card(card)
    os.chdir(models)
    imported = set(sys.modules)
    try:
        config, plan = start_engine(release, Case(case.model, case.variables, flags), models)
    except (Exception, SystemExit) as error:
        return [name_refusal(release, error)] * len(lines), []
    answers = [in_child(send, release, config, plan, line) for line in lines]
    return answers, [name for name in sys.modules if name not in imported and not card]


def ask_together(lines: list[str], variables: dict[str, str], configs: Json, models: Path, journal: Path) -> set[str]:
    release = load_engine((configs[Case.parse(line).model] for line in lines), variables)
    release.REFUSALS["flags_conflict"] += LATE_REFUSALS
    by_start = defaultdict(list)
    for line in lines:
        by_start[split_load(line)[0].line()].append(line)
    late: set[str] = set()
    for start, alike in by_start.items():
        case = Case.parse(start)
        if names := Variables.too_late(case.variables):
            late |= names
            continue
        answers, modules = in_child(start_and_send, release, case, alike, models)
        for line, answer in zip(alike, answers):
            write_down(journal, line, answer)
        import_for_later_cases(modules)
    return late


if __name__ == "__main__":
    sys.exit(ask_all(__doc__, GOLDENS / "replay" / f"{ENGINE}.jsonl", ask_together))
