"""The peer of the cache-update kernel: a Triton kernel with a program for each token.

    triton_update.py RESULTS.json    time it beside the results that bench_gpu_moves wrote
    TRITON_INTERPRET=1 triton_update.py --check    check it on the CPU

Its caches and its way of timing are those of move_speed.h and bench_gpu_moves.cpp.
"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

try:
    import torch
    import triton
    import triton.language as tl
except ImportError as error:
    print(f"SKIP: this Python has no {error.name}")
    sys.exit(0)

BLOCK_SIZE, HEADS, HEAD_SIZE = 16, 8, 128
MIB = 1 << 20


@triton.jit  # type: ignore[untyped-decorator]
def write_token(
    cache: tl.tensor,
    new_tokens: tl.tensor,
    slots: tl.tensor,
    plane_stride: tl.constexpr,
    block_stride: tl.constexpr,
    token_stride: tl.constexpr,
    head_stride: tl.constexpr,
    block_size: tl.constexpr,
    head_size: tl.constexpr,
    width: tl.constexpr,
) -> None:
    token = tl.program_id(0).to(tl.int64)
    element = tl.arange(0, width)
    slot = tl.load(slots + token).to(tl.int64)
    keys = tl.load(new_tokens + token * 2 * width + element)
    values = tl.load(new_tokens + token * 2 * width + width + element)
    place = slot // block_size * block_stride + slot % block_size * token_stride
    places = cache + place + element // head_size * head_stride + element % head_size
    tl.store(places, keys)
    tl.store(places + plane_stride, values)


class Step:
    """Several layers' caches, and new tokens that fill all their blocks but the null one, in random order."""

    def __init__(self, layout: str, tokens: int, device: str) -> None:
        layers = min(max(512 * MIB // (4096 * tokens), 1), 32) if device == "cuda" else 1
        blocks = tokens // BLOCK_SIZE
        page = (HEADS, BLOCK_SIZE) if layout == "HND" else (BLOCK_SIZE, HEADS)
        caches = torch.zeros(layers, 2, blocks + 1, *page, HEAD_SIZE, dtype=torch.int16, device=device)
        self.caches = list(caches.transpose(3, 4) if layout == "HND" else caches)
        shape = (layers, tokens, 2, HEADS, HEAD_SIZE)
        self.new_tokens = list(torch.randint(1, 1 << 15, shape, dtype=torch.int16, device=device))
        ids = torch.randperm(blocks) + 1
        self.slots = (ids[:, None] * BLOCK_SIZE + torch.arange(BLOCK_SIZE)).flatten().to(device, torch.int32)

    def write(self, warps: int) -> None:
        for layer, cache in enumerate(self.caches):
            sizes = (*cache.stride()[:4], BLOCK_SIZE, HEAD_SIZE, HEADS * HEAD_SIZE)
            write_token[(len(self.slots),)](cache, self.new_tokens[layer], self.slots, *sizes, num_warps=warps)

    def check(self) -> None:
        self.write(4)
        slots = self.slots.long()
        written = self.caches[0][:, slots // BLOCK_SIZE, slots % BLOCK_SIZE]
        if not torch.equal(written.transpose(0, 1), self.new_tokens[0]):
            sys.exit("the Triton kernel wrote the wrong values")

    def microseconds(self, warps: int, ballast: Any) -> float:
        """For one layer."""
        self.write(warps)
        times = []
        for _ in range(11):
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            for _ in range(20):
                ballast[0].copy_(ballast[1])
            start.record()
            self.write(warps)
            end.record()
            end.synchronize()
            times.append(float(start.elapsed_time(end)) * 1e3 / len(self.caches))
        return statistics.median(times)


def compare(results: Path) -> None:
    if not torch.cuda.is_available():
        print("SKIP: PyTorch sees no card")
        return
    rows = json.loads(results.read_text())["benchmarks"] if results.is_file() else []
    updates = [row for row in rows if row["name"].startswith("update/")]
    if not updates:
        print(f"SKIP: {results} holds no update to compare with")
        return
    ballast = torch.zeros(2, 768 * MIB, dtype=torch.uint8, device="cuda")
    print(f"{'':<18}{'ours, us':>10}{'Triton, us':>12}{'ratio':>7}")
    for row in updates:
        _, layout, tokens = row["name"].split("/")[:3]
        step = Step(layout, int(tokens), "cuda")
        step.check()
        theirs = min(step.microseconds(warps, ballast) for warps in (1, 2, 4, 8))
        ours = row["us_a_layer"]
        verdict = "met" if ours <= theirs else "MISSED"
        print(f"{f'update/{layout}/{tokens}':<18}{ours:>10.2f}{theirs:>12.2f}{theirs / ours:>7.2f}  aim 1: {verdict}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if sys.argv[1] == "--check":
        for name in ("NHD", "HND"):
            Step(name, 48, "cpu").check()
        print("The Triton kernel agrees with PyTorch's indexing.")
    else:
        compare(Path(sys.argv[1]))
