"""Runs the installed vLLM's scheduler with no model, and writes down how many requests it keeps running at once.

A load is requests of one length, each a prompt of its own and a short reply, all offered at the start. Its answer is
the most that run together up to the first one's end, with none preempted. Only memory limits them.
"""

from __future__ import annotations

import argparse
import copy
import dataclasses
import json
import random
import tempfile
from collections import deque
from pathlib import Path
from typing import Any

from oracles.admission import Server, start_engine
from oracles.cases import GOLDENS, Case, Json, read_lines, read_models, read_records, write_models, write_records
from oracles.draws.loads import draw_case, draw_loads
from oracles.engine import in_child, installed_engine, load_engine
from oracles.glue.lookup import call

REPLY = 150
TOKEN = 7


@dataclasses.dataclass
class Outcome:
    running: int = 0
    preempted: bool = False
    kept_waiting: bool = False  # For lack of blocks.
    blocks_at_end: int = 0


def sample(server: Server, step: Any) -> Any:
    """One token for each request past its prompt. Every draft token is rejected, which takes the most steps."""
    from vllm.v1.outputs import ModelRunnerOutput

    requests = [server.scheduler.requests[name] for name in step.num_scheduled_tokens]
    output = {
        "req_ids": [each.request_id for each in requests],
        "req_id_to_index": {each.request_id: index for index, each in enumerate(requests)},
        "sampled_token_ids": [[TOKEN] * (each.num_computed_tokens >= each.num_prompt_tokens) for each in requests],
        "logprobs": None,
        "prompt_logprobs_dict": {},
        "pooler_output": [],
    }
    return call(ModelRunnerOutput, **output)


def run(config: Any, plan: Any, length: int, reply: int, offered: int) -> Outcome:
    from vllm import SamplingParams
    from vllm.v1.outputs import DraftTokenIds
    from vllm.v1.request import Request, RequestStatus

    server, outcome = Server(config, plan), Outcome()
    scheduler, pool = server.scheduler, server.manager.block_pool
    del server.manager.allocate_slots
    allocate = server.manager.allocate_slots

    def watch(request: Any, *arguments: Any, **named: Any) -> Any:
        if (blocks := allocate(request, *arguments, **named)) is None:
            outcome.preempted |= request.status == RequestStatus.RUNNING
            outcome.kept_waiting = True
        return blocks

    server.manager.allocate_slots = watch
    settings = config.scheduler_config
    chunk = min(length - reply, settings.long_prefill_token_threshold or length)
    drafts = config.speculative_config.num_speculative_tokens if config.speculative_config else 0
    sampling = SamplingParams(max_tokens=reply, ignore_eos=True)
    flying: deque[tuple[Any, Any]] = deque()
    added = 0
    while scheduler.get_num_unfinished_requests() == added:
        # Only as many as a step can take, since hashing a prompt is slow.
        while added < offered and len(scheduler.waiting) < settings.max_num_batched_tokens // chunk + 2:
            added += 1
            named = {"request_id": str(added), "prompt_token_ids": [TOKEN + added] * (length - reply)}
            others = {"pooling_params": None, "eos_token_id": None, "block_hasher": server.hasher}
            scheduler.add_request(call(Request, sampling_params=sampling, **named, **others))
        step = scheduler.schedule()
        if outcome.preempted:
            break
        outcome.kept_waiting |= hasattr(server.manager, "can_fit_full_sequence") and is_gated(server)
        outcome.running = max(outcome.running, len(scheduler.running))
        outcome.blocks_at_end = pool.num_gpu_blocks - 1 - pool.get_num_free_blocks()
        flying.append((step, sample(server, step)))
        if len(flying) >= server.depth:
            step, output = flying.popleft()
            scheduler.update_from_output(step, output)
            if drafts and not settings.async_scheduling:
                names = [name for name, tokens in zip(output.req_ids, output.sampled_token_ids) if tokens]
                scheduler.update_draft_token_ids(DraftTokenIds(names, [[TOKEN] * drafts for _ in names]))
    return outcome


def is_gated(server: Server) -> bool:
    """Some releases ask whether a whole prompt fits before they allocate."""
    waiting = server.scheduler.waiting
    return bool(waiting) and not server.manager.can_fit_full_sequence(waiting.peek_request())


def with_blocks(plan: Any, blocks: int) -> Any:
    resized = copy.copy(plan)
    resized.num_blocks = blocks
    return resized


def measure(config: Any, plan: Any, length: int) -> Json:
    reply = min(REPLY, length // 2)
    flood = run(config, plan, length, reply, 1 << 20)
    # The first must not end while the batch, and not memory, still holds the others back.
    while not flood.kept_waiting and 2 * reply <= length // 2:
        reply *= 2
        flood = run(config, plan, length, reply, 1 << 20)
    fits, fails, stride = (0, flood.running + 1, 1) if flood.preempted else (flood.running, flood.running + 1, 1)
    while fails - fits > 1:
        count = max(fails - stride, (fits + fails) // 2)
        outcome = run(config, plan, length, reply, count)
        fits, fails = (fits, count) if outcome.preempted or outcome.running < count else (count, fails)
        stride *= 2
    return {"length": length, "num_blocks": plan.num_blocks, "reply": reply} | (
        {"requests": fits} if flood.kept_waiting else {}
    )


def blocks_to_start(group: Any, config: Any) -> int:
    if hasattr(group, "max_allocated_blocks_per_request"):
        return int(group.max_allocated_blocks_per_request(config))
    return int(group.kv_cache_spec.max_memory_usage_bytes(config) // group.kv_cache_spec.page_size_bytes)


def ask(glue: Any, record: Json, models: Path) -> Json:
    config, plan = start_engine(glue, Case.parse(record["case"]), models)
    config.scheduler_config.max_num_seqs = 1 << 20
    least = 2 + sum(blocks_to_start(group, config) for group in plan.kv_cache_groups)
    loads = []
    for load in record["loads"]:
        if not (blocks := load.get("num_blocks")):
            alone = run(config, with_blocks(plan, 8 * least), load["length"], min(8, load["length"] // 2), 1)
            blocks = max(least, round(load["about"] * alone.blocks_at_end))
        loads.append(measure(config, with_blocks(plan, blocks), load["length"]))
    return record | {"loads": [load for load in loads if "requests" in load]}


def main() -> None:
    engine = installed_engine()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=GOLDENS / "running" / f"{engine}.jsonl")
    parser.add_argument("--draw", type=int, default=0, help="add so many random cases; by default all are asked again")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=Path, help="add these records, whose loads need a length and num_blocks")
    options = parser.parse_args()
    output: Path = options.output
    records = read_records(output)
    asked = [json.loads(line) for line in read_lines(options.cases)] if options.cases else []
    chance = random.Random(options.seed)
    for _ in range(options.draw):
        longest, line = draw_case(chance, engine)
        asked.append({"case": line, "loads": draw_loads(chance, longest, line)})
    asked = asked or list(records.values())

    configs = read_models(GOLDENS / "models.json")
    glue = load_engine(configs[Case.parse(each["case"]).model] for each in asked)
    with tempfile.TemporaryDirectory() as models:
        write_models(GOLDENS / "models.json", Path(models))
        for record in asked:
            try:
                loads = in_child(ask, glue, record, Path(models))["loads"]
            except EOFError:
                print(f"no answer: {record['case']}")
                continue
            sizes = {(load["length"], load["num_blocks"]) for load in loads}
            earlier = records.get(record["case"], {}).get("loads", [])
            kept = [load for load in earlier if (load["length"], load["num_blocks"]) not in sizes]
            records[record["case"]] = {"case": record["case"], "loads": kept + loads, "engine": engine}
            write_records(output, records.values())


if __name__ == "__main__":
    main()
