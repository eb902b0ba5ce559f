"""What the connectors' oracle and its check share: the cases, a request's block ids, and a digest of descriptors."""

from __future__ import annotations

import hashlib
import json
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from oracles.cases import GOLDENS, Case, Json, read_lines, release_of

FOLDER = GOLDENS / "connectors"
TOKENS = 1500
FAULT = "a fault of the oracle: "
COMMON_FLAGS = "--max-model-len 8192 --max-num-seqs 8 --kv-cache-memory-bytes 2G"

# The prefill rank; then, on each side, the first layer of the buffer and the offset in it; then the length.
Descriptor = tuple[int, int, int, int, int, int]


def cases_for(engine: str) -> list[str]:
    lines = []
    for line in read_lines(FOLDER / "cases.txt"):
        _, since, rest = line.split(" ", 2) if line.startswith("since ") else ("", "0", line)
        if release_of(engine) >= release_of(since):
            lines.append(rest)
    return lines


def side_of(model: str, words: list[str]) -> Case:
    variables = dict(word.split("=", 1) for word in words if word.startswith("VLLM_"))
    return Case(model, variables, [word for word in words if not word.startswith("VLLM_")])


@dataclass(frozen=True)
class Pair:
    connector: str
    rank: int
    model: str
    both: list[str]
    added: list[str]

    @staticmethod
    def parse(line: str, engine: str) -> Pair:
        by_variable = release_of(engine) < (0, 13)
        choice = "VLLM_ATTENTION_BACKEND=FLASHINFER" if by_variable else "--attention-backend FLASHINFER"
        both, _, added = line.replace("$FLASHINFER", choice).partition("=>")
        connector, rank, model, *words = shlex.split(both)
        config: Json = {"kv_connector": f"{connector}Connector", "kv_role": "kv_consumer"}
        words = [*COMMON_FLAGS.split(), "--kv-transfer-config", json.dumps(config), *words]
        permuting = json.dumps(config | {"enable_permute_local_kv": True})
        added = added.replace("$PERMUTE", shlex.join(["--kv-transfer-config", permuting]))
        return Pair(connector, int(rank), model, words, shlex.split(added))

    @property
    def prefill(self) -> Case:
        return side_of(self.model, self.both)

    @property
    def decode(self) -> Case:
        return side_of(self.model, self.both + self.added)


def block_id(group: int, index: int, is_decode: bool) -> int:
    """No two are neighbours, so nothing is merged, and the sides differ."""
    return 2 + is_decode + 2 * (group + 8 * index)


def digest(descriptors: Iterable[Descriptor]) -> Json:
    ordered = sorted(descriptors)
    return {
        "ranks": sorted({descriptor[0] for descriptor in ordered}),
        "lengths": {str(length): count for length, count in sorted(Counter(each[-1] for each in ordered).items())},
        "addresses": hashlib.sha256(json.dumps(ordered).encode()).hexdigest()[:16],
    }
