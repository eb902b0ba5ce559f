"""vLLM's process groups, with a size and nothing else."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

from oracles.glue.machine import META, OnMetaDevice


def join_groups(sizes: dict[str, int], stage: int = 0, is_mock: bool = False) -> None:
    """Puts this process at the head of a pipeline stage. The plugins call into their groups, so theirs are mocks."""
    from vllm.distributed import parallel_state

    for name, size in sizes.items():
        rank = stage if name == "PP" else 0
        group = parallel_state.GroupCoordinator.__new__(parallel_state.GroupCoordinator)
        vars(group).update(world_size=size, ranks=list(range(size)), rank=rank, rank_in_group=rank, local_rank=rank)
        vars(group).update(device_communicator=MagicMock() if is_mock else None, unique_name=name, device=META)
        kind = MagicMock if is_mock else SimpleNamespace
        group.device_group = group.cpu_group = kind(size=lambda size=size: size, rank=lambda rank=rank: rank)
        setattr(parallel_state, f"_{name}", group)


@contextlib.contextmanager
def on_stage(config: Any, stage: int) -> Iterator[None]:
    from vllm.config import set_current_vllm_config

    sizes = config.parallel_config
    tp, dp = sizes.tensor_parallel_size, sizes.data_parallel_size
    pcp = getattr(sizes, "prefill_context_parallel_size", 1)
    groups = {"WORLD": sizes.world_size, "PP": sizes.pipeline_parallel_size, "DCP": sizes.decode_context_parallel_size}
    join_groups(groups | {"TP": tp, "ETP": tp, "PCP": pcp, "DP": dp, "EP": dp * tp * pcp}, stage)
    with set_current_vllm_config(config), OnMetaDevice():
        yield
