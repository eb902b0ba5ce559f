"""Made-up traces in Mooncake's format. A case gives a recipe in place of a file, so that the goldens stay small."""

from __future__ import annotations

import argparse
import json
import random
from dataclasses import dataclass
from pathlib import Path

from oracles.cases import Case, Json, read_lines


@dataclass(frozen=True)
class Recipe:
    seed: int
    requests: int
    longest: int  # Of the prompts, in tokens.
    reply: int  # The longest output.
    threads: int  # The conversations that take turns.
    echo: int = 0  # 1 if a turn repeats the last answer too, so that the ids go on through the output.

    @staticmethod
    def parse(text: str) -> Recipe:
        return Recipe(**{name: int(value) for name, value in (pair.split("=") for pair in text.split(","))})

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in vars(self).items() if value or name != "echo")


def make_trace(recipe: Recipe, trace_block: int) -> list[Json]:
    """Conversations that grow, repeat, branch and start again, behind one of two system prompts."""
    chance = random.Random(recipe.seed)

    def below(count: int) -> int:
        return int(chance.random() * count)  # Python promises the same sequence in every version for random() alone.

    def near_boundary(length: int) -> int:
        """Rules differ where a prompt ends on a block, or a token to either side."""
        unit = 16 << below(7)
        return length if below(4) or length < unit else length // unit * unit + (0, 0, 1, -1)[below(4)]

    last_id = 0

    def extended(ids: list[int], length: int) -> list[int]:
        nonlocal last_id
        count = max(0, -(-length // trace_block) - len(ids))
        # Now and then the text is one that came before, in another place. That is no shared prefix.
        first = last_id if below(8) else below(last_id)
        last_id = max(last_id, first + count)
        return [*ids, *range(first, first + count)][: -(-length // trace_block)]

    def grown(ids: list[int], length: int) -> tuple[list[int], int]:
        length = min(recipe.longest, near_boundary(length + 1 + below(recipe.longest >> (1 + below(4)))))
        return extended(ids, length), length

    systems = [extended([], below(recipe.longest // 2)) for _ in range(2)]
    threads: list[tuple[list[int], int]] = [([], 0)] * recipe.threads
    rows = []
    for _ in range(recipe.requests):
        turn, kind = below(recipe.threads), below(20)
        ids, length = threads[turn]
        if kind < 2 or not 0 < length < recipe.longest:
            ids = systems[below(2)] if below(4) else []
            ids, length = grown(ids, len(ids) * trace_block)
        elif kind < 6:  # It branches off from a conversation.
            ids = threads[below(recipe.threads)][0]
            ids = ids[: below(len(ids) + 1)]
            ids, length = grown(ids, len(ids) * trace_block)
        elif kind < 7:  # It is the beginning of the last.
            length = near_boundary(1 + below(length))
            ids = extended(ids, length)
        elif kind < 18:  # The rest repeat the last.
            ids, length = grown(ids if below(2) else ids[: length // trace_block], length)
        output = below(recipe.reply + 1) if below(5) else below(3)
        row: Json = {"timestamp": 0, "input_length": length, "output_length": output}
        if recipe.echo:
            length += max(1, output)
            ids = extended(ids, length)
            row["ids_cover_output"] = True
        threads[turn] = ids, length
        rows.append(row | {"hash_ids": ids})
    return rows


@dataclass(frozen=True)
class Load:
    trace: str  # A recipe, or the absolute path of a file.
    trace_block: int
    concurrency: int

    def rows(self) -> list[Json]:
        if Path(self.trace).is_absolute():
            return [json.loads(line) for line in read_lines(Path(self.trace))]
        return make_trace(Recipe.parse(self.trace), self.trace_block)

    def write(self, path: Path) -> None:
        path.write_text("".join(json.dumps(row) + "\n" for row in self.rows()))

    def flags(self) -> list[str]:
        return ["--trace", self.trace, "--trace-block", str(self.trace_block), "--concurrency", str(self.concurrency)]


def split_load(line: str) -> tuple[Case, Load]:
    """What starts the engine, and what is sent to it."""
    case = Case.parse(line)
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--trace", required=True)
    parser.add_argument("--trace-block", type=int, required=True)
    parser.add_argument("--concurrency", type=int, required=True)
    load, flags = parser.parse_known_args(case.flags)
    return Case(case.model, case.variables, flags), Load(**vars(load))
