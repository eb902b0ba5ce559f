"""Opens large memory snapshots with kvatlas and with Python's pickle.load, in turn. Usage: snapshot_speed.py KVATLAS

Each is a whole process. Python's is timed around pickle.load alone, with the garbage collector off.
The aim is 2 s for 100 MB, and to be no slower than Python.
"""

from __future__ import annotations

import json
import multiprocessing
import os
import pickle
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "cli"))

from snapshots import MIB, Json, block, segment, snapshot, stack  # noqa: E402

KV_BUFFERS = 80
LOAD = """import gc, os, pickle, sys, time
gc.disable()
start = time.perf_counter()
kept = pickle.load(open(sys.argv[1], "rb"))
print(time.perf_counter() - start, flush=True)
os._exit(0)"""


def make(records: int, of_events: bool) -> bytes:
    """As PyTorch writes it: frames are shared, and each record has a list of its own."""
    chance = random.Random(1)
    frames = stack(*(f"forward_{number}" for number in range(2000)))
    cache = stack("_allocate_kv_cache_tensors")
    segments = [segment((1 << 46) + (n << 30), [block(512 * MIB, list(cache))]) for n in range(KV_BUFFERS)]
    events: list[Json] = []
    for number in range(records // 20):
        stacks = [chance.choices(frames, k=30) for _ in range(20)]
        address = (1 << 47) + number * 20 * MIB
        if of_events:
            common = {"action": "alloc", "addr": address, "size": MIB, "stream": 0, "time_us": 1 << 50}
            events += [common | {"frames": each} for each in stacks]
        else:
            segments.append(segment(address, [block(MIB, each) for each in stacks]))
    return pickle.dumps(snapshot(segments, events), 4)


def write(path: Path, size: int, of_events: bool) -> None:
    per_record = (len(make(4000, of_events)) - len(make(2000, of_events))) / 2000
    path.write_bytes(make(int(size / per_record), of_events))


def measure(*command: str) -> tuple[float, float, bytes]:
    """Seconds, peak resident MB, and the output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, output


def main() -> None:
    print(
        f"{'mostly':8}{'file':>8}{'kvatlas':>10}{'pickle.load':>13}{'ratio':>7}{'memory':>9}{'of file':>9}{'Python':>9}"
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "snapshot.pickle")
        for kind, size in [(kind, size) for kind in ("events", "blocks") for size in (25_000_000, 100_000_000)]:
            # In a child, because a process inherits its parent's peak memory.
            maker = multiprocessing.Process(target=write, args=(path, size, kind == "events"))
            maker.start()
            maker.join()
            ours, theirs = [], []
            for _ in range(3):
                ours.append(measure(sys.argv[1], "inspect", str(path), "--format", "json"))
                theirs.append(measure(sys.executable, "-c", LOAD, str(path)))
            seconds, peak, output = min(ours)
            assert json.loads(output)["summary"]["allocated_bytes"] == KV_BUFFERS * 512 * MIB
            load, megabytes = min(float(each[2]) for each in theirs), path.stat().st_size / 1e6
            times = f"{seconds:8.2f} s{load:11.2f} s{seconds / load:7.2f}"
            print(f"{kind:8}{megabytes:5.0f} MB{times}{peak:6.0f} MB{peak / megabytes:8.2f}x{theirs[0][1]:6.0f} MB")


if __name__ == "__main__":
    main()
