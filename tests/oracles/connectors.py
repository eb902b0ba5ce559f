"""Has the installed vLLM's NIXL and Mooncake connectors plan one request between two caches, and writes down the
descriptors that they hand to their transfer library. That library is a stand-in; no socket is opened."""

from __future__ import annotations

import argparse
import asyncio
import dataclasses
import functools
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import msgspec
import torch

from oracles.cases import Case, Json, read_models, read_records, write_models, write_records
from oracles.connector_cases import FAULT, FOLDER, TOKENS, Descriptor, Pair, block_id, cases_for, digest
from oracles.engine import Variables, in_child, installed_engine, load_engine
from oracles.glue.lookup import call, find, replace
from oracles.glue.reading import layer_number

SPAN = 1 << 40  # Each buffer is given an address of its own, which names its first layer.
HOME = "distributed.kv_transfer.kv_connector.v1"
Action = Callable[[Any, Any, dict[str, Any]], Any]


class Registered(BaseException):
    """Ends the start-up once the connector has the cache."""


class Agent:
    """In place of NIXL's agent and Mooncake's engine. A handle is the list that it was made from."""

    registered: list[int] = []
    moved: list[tuple[int, int, int, int]] = []

    def __init__(self, *_: Any, **__: Any) -> None:
        self.get_reg_descs = self.get_xfer_descs = lambda descriptors, *_: descriptors
        self.get_agent_metadata = lambda: b""
        self.add_remote_agent = lambda name: name.decode()

    def __getattr__(self, _: str) -> Any:
        return lambda *_, **__: 0

    def register_memory(self, descriptors: Any, **_: Any) -> None:
        Agent.registered += [int(descriptor[1]) for descriptor in descriptors]

    def batch_register_memory(self, _addresses: list[int], lengths: list[int]) -> int:
        Agent.registered += lengths
        return 0

    def prep_xfer_dlist(self, agent: str, descriptors: Any, **_: Any) -> Any:
        rows = ([*map(int, row), 0, 1][:5] for row in descriptors)  # Later releases add a stride and a count.
        listed = [(start + step * index, size) for start, size, _, step, count in rows for index in range(count)]
        return SimpleNamespace(agent=agent, listed=listed)

    def make_prepped_xfer(self, _: str, local: Any, local_ids: Any, remote: Any, remote_ids: Any, **__: Any) -> int:
        for ours, theirs in zip(map(int, local_ids), map(int, remote_ids)):
            if ours >= len(local.listed) or theirs >= len(remote.listed):
                raise SystemExit(f"{FAULT}an id lies beyond the pool")  # The connector would swallow an Exception.
            (to, size), (source, source_size) = local.listed[ours], remote.listed[theirs]
            if size != source_size:
                raise SystemExit("NIXL refuses a pair of descriptors that differ in length")
            Agent.moved.append((int(remote.agent), source, to, size))
        return 0


def give_addresses(caches: dict[str, Any]) -> None:
    first: dict[int, int] = {}
    for name in sorted(caches, key=layer_number):
        for tensor in torch.utils._pytree.tree_leaves(caches[name]):
            first.setdefault(tensor.untyped_storage()._cdata, layer_number(name))
    # A layer can have two buffers.
    bases = {key: (1 + layer + 1024 * place) * SPAN for place, (key, layer) in enumerate(first.items())}
    torch.UntypedStorage.data_ptr = lambda storage: bases[storage._cdata]
    torch.Tensor.data_ptr = lambda view: view.untyped_storage().data_ptr() + view.storage_offset() * view.itemsize


def place_of(address: int) -> tuple[int, int]:
    return address // SPAN % 1024 - 1, address % SPAN


def request_blocks(scheduler_class: Any, config: Any, plan: Any, is_decode: bool) -> list[list[int]]:
    """As many as the connector's own scheduler half keeps of each group."""
    if plan is None:
        counts = [-(-TOKENS // config.cache_config.block_size)]
    else:
        specs = [getattr(group, "kv_cache_spec", group) for group in plan.kv_cache_groups]
        kinds = [getattr(spec, "manager_cls", type(spec)).__name__ for spec in specs]
        held = [[1] * (1 if "Mamba" in kind else -(-TOKENS // spec.block_size)) for spec, kind in zip(specs, kinds)]
        scheduler = call(scheduler_class, vllm_config=config, engine_id="any", kv_cache_config=plan)
        clip = getattr(scheduler, "get_exchange_clipped_blocks", getattr(scheduler, "get_sw_clipped_blocks", list))
        counts = [len(blocks) for blocks in clip(tuple(held))]
    return [[block_id(group, index, is_decode) for index in range(count)] for group, count in enumerate(counts)]


def make_nixl(config: Any, plan: Any, caches: dict[str, Any], name: str, rank: int) -> Any:
    worker_class = find(f"{HOME}.nixl:NixlConnectorWorker", f"{HOME}.nixl_connector:NixlConnectorWorker")
    for owner in worker_class.__mro__[:-1]:
        vars(sys.modules[owner.__module__]).update(
            NixlWrapper=Agent,
            nixl_agent_config=None,
            check_nixl_version=lambda _: None,
            get_tensor_model_parallel_rank=lambda: rank,
        )
    worker = call(worker_class, vllm_config=config, engine_id=name, kv_cache_config=plan)

    def listen(metadata: Any, ready: Any, *_: Any) -> None:
        worker.xfer_handshake_metadata = metadata
        ready.set()

    worker._nixl_handshake_listener = listen
    worker.register_kv_caches(caches)
    return worker


def nixl_blocks(config: Any, plan: Any, is_decode: bool) -> Any:
    scheduler = find(f"{HOME}.nixl:NixlConnectorScheduler", f"{HOME}.nixl_connector:NixlConnectorScheduler")
    ids = request_blocks(scheduler, config, plan, is_decode)
    connector = find(f"{HOME}.nixl:NixlConnector", f"{HOME}.nixl_connector:NixlConnector")
    return ids if "SupportsHMA" in [base.__name__ for base in connector.__mro__] else ids[0]


def nixl_offer(config: Any, plan: Any, caches: dict[str, Any]) -> Any:
    worker = make_nixl(config, plan, caches, "prefill", 0)
    return worker.xfer_handshake_metadata, nixl_blocks(config, plan, False), worker.world_size


def nixl_read(offer: Any, rank: int, config: Any, plan: Any, caches: dict[str, Any]) -> Json:
    metadata, ids, ranks = offer
    worker = make_nixl(config, plan, caches, "decode", rank)
    module = find(f"{HOME}.nixl.metadata", f"{HOME}.nixl_connector")
    if hasattr(metadata, "compatibility_hash"):
        assert metadata.compatibility_hash == worker.compat_hash, "the compatibility hashes differ"
        metadata = msgspec.msgpack.decode(metadata.agent_metadata_bytes, type=module.NixlAgentMetadata)
    change = dataclasses.replace if dataclasses.is_dataclass(metadata) else msgspec.structs.replace
    first = rank * ranks // worker.world_size
    for source in range(first, first + max(1, ranks // worker.world_size)):
        agent = worker.add_remote_agent(change(metadata, agent_metadata=str(source).encode()), source, ranks)
        by_stage = hasattr(worker, "pp_size")
        worker._remote_agents["prefill"][(0, source) if by_stage else source] = agent
    remote = {"block_ids": ids, "engine_id": "prefill", "request_id": "r", "host": "", "port": 0, "num_tokens": TOKENS}
    request = module.NixlConnectorMetadata()
    call(
        getattr(request, "add_new_req_to_recv", None) or request.add_new_req,
        request_id="r",
        local_block_ids=nixl_blocks(config, plan, True),
        kv_transfer_params={f"remote_{key}": value for key, value in remote.items()} | {"tp_size": ranks},
    )
    worker.start_load_kv(request)
    assert Agent.moved, "the connector declined the request"
    return {"regions": worker.num_regions, "registered": Agent.registered, "moved": Agent.moved}


def make_mooncake(config: Any, plan: Any, caches: dict[str, Any], rank: int) -> Any:
    module = find(f"{HOME}.mooncake.mooncake_connector")
    vars(module).update(TransferEngine=Agent, get_tensor_model_parallel_rank=lambda: rank, get_ip=lambda: "")
    module._load_transfer_engine = lambda: Agent
    find("platforms:current_platform").set_device = torch.accelerator.current_device_index = lambda *_: 0
    Agent.registered = []
    worker = call(module.MooncakeConnectorWorker, vllm_config=config, engine_id="any", kv_cache_config=plan)
    worker.register_kv_caches(caches)
    return module, worker


def mooncake_blocks(module: Any, config: Any, plan: Any, is_decode: bool) -> Any:
    ids = request_blocks(module.MooncakeConnectorScheduler, config, plan, is_decode)
    return ids if hasattr(module, "SupportsHMA") else ids[0]


def mooncake_ask(rank: int, config: Any, plan: Any, caches: dict[str, Any]) -> Any:
    """Mooncake's decode side asks, and its prefill side writes."""
    module, worker = make_mooncake(config, plan, caches, rank)
    sent = []

    def send(data: bytes) -> None:
        sent.append(data)
        sys.exit()

    socket = MagicMock(**{"__enter__.return_value.send.side_effect": send})
    module.make_zmq_socket = lambda *_, **__: socket
    module._lost_peer_monitor = MagicMock()
    pull = MagicMock(transfer_id="t", local_block_ids=mooncake_blocks(module, config, plan, True))
    try:
        worker.receive_kv_from_single_worker("", {"r": pull}).send(None)
    except SystemExit:
        return sent[0], Agent.registered
    raise AssertionError("the connector asked for nothing")


def mooncake_write(asked: Any, config: Any, plan: Any, caches: dict[str, Any]) -> Json:
    data, registered = asked
    module = find(f"{HOME}.mooncake.mooncake_connector")
    request = msgspec.msgpack.decode(data, type=module.MooncakeXferMetadata)
    ranks = config.parallel_config.tensor_parallel_size
    first = request.remote_tp_rank * ranks // request.remote_tp_size

    async def serve(source: int) -> None:
        _, worker = make_mooncake(config, plan, caches, source)
        replies = []

        async def reply(parts: Any) -> None:
            replies.append(msgspec.msgpack.decode(parts[-1]))

        def send(_session: str, sources: Any, targets: Any, lengths: Any, *_: Any) -> int:
            Agent.moved += [(source, int(at), int(to), int(size)) for at, to, size in zip(sources, targets, lengths)]
            return 0

        ready = asyncio.Event()
        ready.set()
        blocks = mooncake_blocks(module, config, plan, False)
        worker.reqs_need_send["t"] = module.SendBlockMeta("r", "t", blocks, ready)
        worker._send_blocks, worker._sender_executor, worker.sender_loop = send, None, asyncio.get_running_loop()
        await worker.send_kv_to_decode(b"", SimpleNamespace(send_multipart=reply), request)
        assert not (errors := [each["err_msg"] for each in replies if each.get("err_msg")]), errors[0]

    for source in range(first, first + max(1, ranks // request.remote_tp_size)):
        asyncio.run(serve(source))
    return {"registered": registered, "moved": Agent.moved}


def on_side(release: Any, side: Case, models: Path, action: Action) -> Any:
    plans: list[Any] = [None]

    def register(caches: dict[str, Any]) -> None:
        give_addresses(caches)
        with torch.device("cpu"):
            raise Registered(action(find("config:get_current_vllm_config")(), plans[-1], caches))

    def register_among(*arguments: Any, **named: Any) -> None:
        register(next(each for each in (*arguments, *named.values()) if isinstance(each, dict)))

    group = SimpleNamespace(register_kv_caches=register)
    replace("v1.worker.gpu_worker:ensure_kv_transfer_initialized", lambda _, plan=None: plans.append(plan))
    replace("v1.worker.gpu.model_runner:get_kv_connector", register_among)
    replace("v1.worker.gpu_model_runner:has_kv_transfer_group", lambda: True)
    replace("v1.worker.gpu_model_runner:get_kv_transfer_group", lambda: group)
    Variables.apply(side.variables)
    try:
        release.start(models / side.model, side.flags, [])
    except Registered as done:
        return {"answer": done.args[0]}
    except (Exception, SystemExit) as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        is_ours = frame.filename == __file__ and not isinstance(error, (AssertionError, SystemExit))
        is_ours |= isinstance(error, TypeError) and "argument" in str(error)  # A signature has changed.
        text = f"{frame.name}: {type(error).__name__}: {str(error) or frame.line}"[:160]
        return {"refusal": f"{FAULT}{text}" if is_ours else text}
    return {"refusal": f"{FAULT}the connector was never given the cache"}


def answer(release: Any, pair: Pair, models: Path, known: dict[str, Any]) -> Any:
    if pair.connector == "Nixl":
        if (key := repr(pair.prefill)) not in known:
            known[key] = in_child(on_side, release, pair.prefill, models, nixl_offer)
        first = known[key]
        side, action = pair.decode, functools.partial(nixl_read, first.get("answer"), pair.rank)
    else:
        first = in_child(on_side, release, pair.decode, models, functools.partial(mooncake_ask, pair.rank))
        side, action = pair.prefill, functools.partial(mooncake_write, first.get("answer"))
    second = first if "refusal" in first else in_child(on_side, release, side, models, action)
    if "refusal" in second:
        return second
    found = second["answer"]
    moved: list[Descriptor] = [(rank, *place_of(at), *place_of(to), size) for rank, at, to, size in found.pop("moved")]
    registered = found.pop("registered")
    return found | {"registrations": len(registered), "registered_bytes": sum(registered)} | digest(moved)


def load() -> Any:
    release = load_engine(read_models(FOLDER / "models.json").values())
    for module in ("nixl", "nixl_connector", "mooncake.mooncake_connector"):
        find(f"{HOME}.{module}")
    return release


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--new", action="store_true", help="keep the answers that are there, and add the missing")
    engine = installed_engine()
    golden = FOLDER / f"{engine}.jsonl"
    kept = read_records(golden) if parser.parse_args().new else {}
    release = load()
    known: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as models:
        write_models(FOLDER / "models.json", Path(models))
        records = [
            kept.get(line)
            or {"engine": engine, "case": line, **answer(release, Pair.parse(line, engine), Path(models), known)}
            for line in cases_for(engine)
        ]
    write_records(golden, records)


if __name__ == "__main__":
    main()
