"""Allocates a KV cache through PyTorch or JAX. kvatlas sends this file on standard input, and then its requests.

Requests and answers are lines of JSON, as for `kvatlas worker`; core/memory/framework is the other side. The process
ends on its first failure, and as soon as its input closes. That is what frees the memory. It runs on Python 3.9.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import json
import math
import os
import queue
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from kvatlas_capture import Json, describe_tensors

Say = Callable[..., None]

# kvatlas speaks every few seconds, so this much silence is a connection that broke without closing.
IDLE_SECONDS = 600
# Where checking makes a copy, it takes this much at a time.
CHUNK_BYTES = 64 << 20
# What gives PyTorch each kind of device, if it is not built in.
PLUGINS = {"npu": "torch_npu", "xpu": "intel_extension_for_pytorch"}
# The variable that holds the allocator's settings, where it is not CUDA's.
SETTINGS = {"npu": "PYTORCH_NPU_ALLOC_CONF", "xpu": "PYTORCH_ALLOC_CONF"}
# For each version of control groups: the mount, the limit, the usage, and how memory.stat names the page cache.
GROUPS = {
    "": ("/sys/fs/cgroup", "memory.max", "memory.current", ""),
    "memory": ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


class Failure(Exception):
    """Its text is all that the user needs."""


def summary(error: BaseException) -> str:
    text = " ".join(str(error).split())[:400]
    return text if isinstance(error, Failure) else f"{type(error).__name__}: {text}"


def load(module: str, title: str) -> Any:
    if importlib.util.find_spec(module) is None:
        raise Failure(f"{sys.executable} has no {title}; name the engine's Python in KVATLAS_PYTHON")
    try:
        return importlib.import_module(module)
    except Exception as error:
        raise Failure(f"{sys.executable} cannot import {title}: {summary(error)}") from error


def numbers_in(path: Path) -> dict[str, int]:
    rows = (line.split() for line in path.read_text().splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdigit()}


def describe_host() -> Json:
    """As for `--allocate host`: what the system and every enclosing control group leave, less a margin."""
    system = numbers_in(Path("/proc/meminfo"))
    total, free = system["MemTotal:"] << 10, system["MemAvailable:"] << 10
    groups = Path("/proc/self/cgroup")
    for line in groups.read_text().splitlines() if groups.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers:
            continue
        mount, limit_file, usage_file, prefix = GROUPS["memory" if controllers else ""]
        for folder in (Path(mount + str(each)) for each in (Path(group), *Path(group).parents)):
            with contextlib.suppress(OSError, ValueError):  # No such group here, or a limit of "max".
                limit, used = (int((folder / name).read_text()) for name in (limit_file, usage_file))
                cache = numbers_in(folder / "memory.stat")
                used -= cache.get(prefix + "active_file", 0) + cache.get(prefix + "inactive_file", 0)
                total, free = min(total, limit), min(free, limit - used)
    return {"name": "Host memory", "total": total, "free": max(free - free // 64 - (32 << 20), 0)}


def resident_bytes() -> int:
    status = numbers_in(Path("/proc/self/status"))
    return status.get("RssAnon:", status["VmRSS:"]) << 10


def chunks(piece: Json) -> Iterator[slice]:
    """A piece's first axis counts its blocks."""
    blocks, *block = piece["shape"]
    most = max(CHUNK_BYTES // (math.prod(block) * piece["unit"]), 1)
    return (slice(first, min(first + most, blocks)) for first in range(0, blocks, most))


@contextlib.contextmanager
def allocating(purpose: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError, ValueError) as error:
        signs = ("out of memory", "can't allocate memory", "resource_exhausted", "memoryerror", "bad_alloc")
        cause = "out of memory at" if any(sign in summary(error).lower() for sign in signs) else "a fault at"
        raise Failure(f"{cause} {purpose}: {summary(error)}") from error


class Torch:
    def __init__(self, kind: str, index: int = 0) -> None:
        self.torch: Any = load("torch", "PyTorch")
        self.kind, self.index = kind, index
        self.device = "cpu" if kind == "cpu" else f"{kind}:{index}"
        if kind in PLUGINS and not hasattr(self.torch, kind):
            load(PLUGINS[kind], f"{PLUGINS[kind]}, PyTorch's plugin for {kind}")
        self.api: Any = None if kind == "cpu" else getattr(self.torch, kind)
        self.count = int(self.api.device_count()) if self.api else 1
        self.title = f"PyTorch {self.torch.__version__}"
        self.buffers: dict[int, Any] = {}

    def glance(self) -> Json:
        """What can be told without a context, which would take hundreds of MiB from a live server."""
        found: Json = {"id": f"torch:{self.device}", "framework": self.title}
        if self.kind == "cpu":
            return found | describe_host()
        if self.kind == "npu":  # torch_npu opens the device for any question but the count.
            return found | {"name": "Ascend NPU", "platform": "ascend"}
        card = self.api.get_device_properties(self.index)
        platform = "rocm" if self.kind == "cuda" and self.torch.version.hip else self.kind
        found |= {"name": card.name, "platform": platform, "total": card.total_memory}
        if platform == "cuda":
            found["capability"] = card.major * 10 + card.minor
            with contextlib.suppress(Exception):  # It takes PyTorch 2.6, pynvml, and a card with memory of its own.
                found["free"] = max(card.total_memory - self.api.device_memory_used(self.index), 0)
        return found

    def open(self) -> Json:
        found = self.glance()
        if self.api:
            self.api.set_device(self.index)
            found["name"] = self.api.get_device_name(self.index)
        # The first kernels load code, which is no part of the cache.
        self.torch.cat([self.torch.zeros(1 << 20, dtype=self.torch.int8, device=self.device)] * 2)
        if self.api:
            self.api.empty_cache()
            self.api.reset_peak_memory_stats()
            found["free"], found["total"] = self.api.mem_get_info()
        return found

    def use(self) -> int:
        if not self.api:
            return resident_bytes()
        self.api.synchronize()
        free, total = self.api.mem_get_info()
        return int(total - free)

    def make(self, step: Json, tensors: dict[int, Any]) -> Any:
        if step["op"] == "cat":
            return self.torch.cat([tensors[part] for part in step["parts"]])
        if step["op"] == "zeros":
            return self.torch.zeros(step["size"], dtype=self.torch.int8, device=self.device)
        # PyTorch cannot reserve addresses. A CPU still backs only the pages that are written.
        tensor = self.torch.empty(step["size"], dtype=self.torch.int8, device=self.device)
        for begin, end in step["mapped"]:
            tensor[begin:end].zero_()
        return tensor

    def keep(self, tensor: Any) -> Any:
        storage = tensor.untyped_storage()
        return self.buffers.setdefault(storage.data_ptr(), tensor.as_strided((storage.nbytes(),), (1,), 0))

    def view(self, step: Json, source: Any) -> Any:
        """None where PyTorch has no such tensor: for one that passes its buffer's end, or starts within an element."""
        whole, width = self.keep(source), step["width"]
        start = step["offset"] + (0 if step["from_buffer_start"] else source.storage_offset())
        if start + step["extent"] > whole.numel() or any(each % width for each in (start, *step["strides"])):
            return None
        # Only 8-bit types are missing from older releases.
        typed = whole[start : start + step["extent"]].view(getattr(self.torch, step["dtype"], self.torch.uint8))
        return typed.as_strided(step["shape"], [stride // width for stride in step["strides"]])

    def allocate(self, steps: list[Json], say: Say) -> Json:
        weak = importlib.import_module("torch.multiprocessing.reductions").StorageWeakRef
        tensors: dict[int, Any] = {}
        views: list[Any] = []
        addresses: list[int] = []
        storages: list[tuple[Any, int]] = []
        before, peak, written = self.use(), 0, 0

        def alive() -> int:
            storages[:] = [each for each in storages if not each[0].expired()]
            return sum(size for _, size in storages)

        def record(tensor: Any) -> Any:
            nonlocal peak, written
            addresses.append(tensor.data_ptr())
            storages.append((weak(tensor.untyped_storage()), tensor.untyped_storage().nbytes()))
            peak, written = max(peak, alive()), written + tensor.numel()
            say("progress", done=written)
            return tensor

        for step in steps:
            if step["op"] == "slice":
                start = step["offset"] + -(tensors[step["from"]].data_ptr() + step["offset"]) % step["alignment"]
                tensors[step["to"]] = tensors[step["from"]][start : start + step["size"]]
            elif step["op"] == "view":
                views.append(self.view(step, tensors[step["from"]]))
            elif step["op"] == "keep":
                self.keep(tensors[step["from"]])
            elif step["op"] == "release":
                tensors.pop(step["from"], None)
            else:
                with allocating(step["purpose"]):
                    tensors[step["to"]] = record(self.make(step, tensors))
        tensors.clear()
        totals = {"drop": max(self.use() - before, 0), "peak": peak, "allocated": alive()}
        if self.api:
            totals["peak"] = self.api.memory_stats().get("requested_bytes.all.peak") or self.api.max_memory_allocated()
            totals |= {"allocated": self.api.memory_allocated(), "reserved": self.api.memory_reserved()}
        return {"addresses": addresses, **totals, **describe_tensors(dict(enumerate(views)))}

    def blocks_and_tags(self, piece: Json) -> tuple[Any, Any]:
        unit, shape, whole = piece["unit"], piece["shape"], self.buffers[piece["buffer"]]
        dtype = getattr(self.torch, f"int{unit * 8}")
        units = whole[: whole.numel() // unit * unit].view(dtype)
        blocks = units.as_strided(shape, [stride // unit for stride in piece["strides"]], piece["offset"] // unit)
        tags = (self.torch.arange(shape[0]) * piece["tag_step"] + piece["first_tag"]) >> piece["tag_shift"]
        tags = tags.to(dtype).to(self.device, non_blocking=self.kind == "cuda")
        return blocks, tags.view(-1, *[1] * (len(shape) - 1))

    def write(self, pieces: list[Json]) -> None:
        for piece in pieces:
            blocks, tags = self.blocks_and_tags(piece)
            for part in self.parts(piece):
                blocks[part].copy_(tags[part])
        if self.api:
            self.api.synchronize()

    def parts(self, piece: Json) -> Iterator[slice]:
        """Only the CPU and CUDA are known to work on a strided tensor where it lies."""
        return iter([slice(None)]) if self.kind in ("cpu", "cuda") else chunks(piece)

    def check(self, pieces: list[Json]) -> list[list[int]]:
        marks = []
        for piece in pieces:
            blocks, tags = self.blocks_and_tags(piece)
            wrong = self.torch.zeros_like(tags, dtype=self.torch.bool)
            # The CPU compares in one pass and with no mask.
            if self.api or not self.torch.equal(blocks, tags.expand_as(blocks)):
                axes = tuple(range(1, blocks.dim()))
                for part in self.parts(piece):
                    least, most = blocks[part].amin(axes, keepdim=True), blocks[part].amax(axes, keepdim=True)
                    wrong[part] = (least != tags[part]) | (most != tags[part])
            marks.append(wrong)
        return [wrong.cpu().flatten().nonzero().flatten().tolist() for wrong in marks]

    def read(self, buffer: int, offset: int, size: int) -> bytes:
        return bytes(self.buffers[buffer][offset : offset + size].cpu().view(self.torch.uint8).tolist())


class Jax:
    """Its arrays cannot be changed, so a write donates the array and gets it back."""

    def __init__(self, index: int = 0) -> None:
        self.jax: Any = load("jax", "JAX")
        self.numpy: Any = importlib.import_module("numpy")
        self.index, self.title = index, f"JAX {self.jax.__version__}"
        self.arrays: dict[int, Any] = {}
        self.device: Any = None
        self.chips = 0
        with contextlib.suppress(ImportError, AttributeError):  # This reads the PCI bus, and opens nothing.
            self.chips = importlib.import_module("jax._src.hardware_utils").num_available_tpu_chips_and_device_id()[0]
        if os.environ.get("JAX_PLATFORMS") == "cpu":
            self.chips = 0
        self.count = self.chips or 1
        self.scatter = self.jax.jit(self.scattered, static_argnums=3, donate_argnums=0)
        self.compare = self.jax.jit(self.compared, static_argnums=3)

    def glance(self) -> Json:
        """Opening a TPU locks every other process out of it."""
        kind = {"name": "Google TPU", "platform": "tpu"} if self.chips else describe_host()
        return {"id": f"jax:{self.index}", "framework": self.title, **kind}

    def open(self) -> Json:
        if self.chips:
            load("libtpu", "libtpu, JAX's plugin for TPUs")
        # Left to itself, JAX takes the CPU for a TPU that is in use, and most of the memory of every GPU.
        if not os.environ.get("JAX_PLATFORMS"):
            self.jax.config.update("jax_platforms", "tpu" if self.chips else "cpu")
        devices = self.jax.local_devices()
        if self.index >= len(devices):
            raise Failure(f"{self.title} sees no {devices[0].platform} device past number {len(devices) - 1}")
        self.device = devices[self.index]
        self.zeros([1 << 10], "uint8")
        if self.device.platform == "cpu":
            return {"id": f"jax:{self.index}", "framework": self.title, **describe_host()}
        if self.device.platform != "tpu":
            raise Failure(f"JAX cannot tell what is free on a {self.device.platform}; allocate through PyTorch")
        total = self.device.memory_stats()["bytes_limit"]
        card = {"name": self.device.device_kind, "platform": "tpu", "total": total, "free": total - self.use()}
        return self.glance() | card

    def use(self) -> int:
        return resident_bytes() if self.device.platform == "cpu" else int(self.device.memory_stats()["bytes_in_use"])

    def zeros(self, shape: list[int], dtype: str) -> Any:
        with self.jax.default_device(self.device):
            return self.jax.numpy.zeros(shape, getattr(self.jax.numpy, dtype, "uint8")).block_until_ready()

    def allocate(self, steps: list[Json], say: Say) -> Json:
        self.jax.config.update("jax_enable_x64", any(step["shape"][0] >= 1 << 31 for step in steps))
        before, written = self.use(), 0
        for step in steps:
            with allocating(step["purpose"]):
                self.arrays[step["to"]] = self.zeros(step["shape"], step["dtype"])
            written += self.arrays[step["to"]].nbytes
            say("progress", done=written)
        sizes = [array.on_device_size_in_bytes() for array in self.arrays.values()]
        peak = (self.device.memory_stats() or {}).get("peak_bytes_in_use", sum(sizes))
        return {"sizes": sizes, "drop": max(self.use() - before, 0), "peak": peak, "allocated": sum(sizes)}

    def scattered(self, array: Any, starts: Any, tags: Any, rows: int) -> Any:
        """Fills `rows` rows from each start. `starts` has a line for each block, and `tags` an entry."""
        window = (rows, *array.shape[1:])
        values = self.jax.lax.broadcast_in_dim(tags, (*starts.shape, *window), (0,))
        axes = self.jax.lax.ScatterDimensionNumbers(tuple(range(2, 2 + len(window))), (), (0,))
        return self.jax.lax.scatter(array, starts[..., None], values, axes, mode="promise_in_bounds")

    def compared(self, array: Any, starts: Any, tags: Any, rows: int) -> Any:
        found = self.jax.vmap(lambda start: self.jax.lax.dynamic_slice_in_dim(array, start, rows))(starts.ravel())
        return (found.reshape(len(tags), -1) != tags[:, None]).any(axis=1)

    def runs(self, piece: Json) -> Iterator[tuple[int, Any, Any, int]]:
        """For each chunk: its first block, and the arguments of `scattered`. The unit is one byte."""
        numpy, array = self.numpy, self.arrays[piece["buffer"]]
        width, shape = array.dtype.itemsize, array.shape
        row, bits = math.prod(shape[1:]) * width, f"uint{width * 8}"
        if array.dtype != bits:  # XLA may not keep every bit of a float. Tiles go by the width alone.
            array.delete()
            self.arrays[piece["buffer"]] = self.zeros(shape, bits)
        within = numpy.array([piece["offset"]])
        for count, stride in zip(piece["shape"][1:-1], piece["strides"][1:-1]):
            within = numpy.add.outer(within, numpy.arange(count) * stride).ravel()
        for part in chunks(piece):
            blocks = numpy.arange(part.start, part.stop)
            tags = (blocks * piece["tag_step"] + piece["first_tag"]) >> piece["tag_shift"] & 0xFF
            starts = numpy.add.outer(blocks * piece["strides"][0], within) // row
            yield part.start, starts, (tags * 0x01010101).astype(bits), piece["shape"][-1] // row

    def write(self, pieces: list[Json]) -> None:
        for piece in pieces:
            for _, *run in self.runs(piece):
                self.arrays[piece["buffer"]] = self.scatter(self.arrays[piece["buffer"]], *run).block_until_ready()

    def check(self, pieces: list[Json]) -> list[list[int]]:
        def wrong(piece: Json) -> Iterator[int]:
            for first, *run in self.runs(piece):
                yield from (first + self.numpy.flatnonzero(self.compare(self.arrays[piece["buffer"]], *run))).tolist()

        return [list(wrong(piece)) for piece in pieces]

    def read(self, buffer: int, offset: int, size: int) -> bytes:
        """Only flat arrays hold several views, so only they are read."""
        return bytes(self.numpy.asarray(self.jax.lax.dynamic_slice_in_dim(self.arrays[buffer], offset, size)))


def list_devices() -> Iterator[Json]:
    for name in ("torch:cpu", "torch:cuda", "torch:npu", "torch:xpu", "jax"):
        kind = name.partition(":")[2]
        try:
            has_kind = hasattr(sys.modules.get("torch"), kind) or importlib.util.find_spec(PLUGINS.get(kind, "torch"))
            if kind not in ("", "cpu") and ("torch" not in sys.modules or not has_kind):
                continue
            framework = Torch(kind) if kind else Jax()
            for index in range(framework.count):
                yield (Torch(kind, index) if kind else Jax(index)).glance()
        except Exception as error:
            title = "PyTorch" if kind else "JAX"
            yield {"id": name.removesuffix(":cpu"), "name": title, "unavailable": summary(error)}


def choose(request: Json) -> tuple[Torch | Jax, str]:
    """The framework, and the allocator's settings. Only the engine's count, whatever this machine has set."""
    kind, index, settings = request["kind"], request["index"], request["settings"]
    if kind == "jax":
        return Jax(index), ""
    for name in [name for name in os.environ if name.startswith("PYTORCH_") and name.endswith("ALLOC_CONF")]:
        del os.environ[name]
    variable = SETTINGS.get(kind, "PYTORCH_CUDA_ALLOC_CONF")
    if settings:
        os.environ[variable] = settings
    torch = Torch(kind, index)
    if index >= torch.count:
        past = f" past number {torch.count - 1}" if torch.count else ""
        raise Failure(f"{torch.title} in {sys.executable} sees no {kind} device{past}")
    return torch, f"{variable}={settings}" if settings and torch.api else ""


def answer(requests: Iterator[Json], say: Say) -> None:
    first = next(requests)
    if first["type"] == "list_devices":
        say("result", devices=list(list_devices()))
        return
    framework, settings = choose(first)
    say("result", settings=settings, **framework.glance())
    handlers: dict[str, Callable[[Json], Json | None]] = {
        "open": lambda _: framework.open(),
        "allocate": lambda asked: framework.allocate(asked["steps"], say),
        "write": lambda asked: framework.write(asked["pieces"]),
        "check": lambda asked: {"wrong": framework.check(asked["pieces"])},
        "read": lambda asked: {"hex": framework.read(asked["buffer"], asked["offset"], asked["size"]).hex()},
        "hold": lambda _: None,
    }
    for request in requests:
        say("result", **handlers[request["type"]](request) or {})


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with contextlib.suppress(OSError):  # If the host runs out of memory, this process goes, and not the server.
        Path("/proc/self/oom_score_adj").write_text("1000")
    # Frameworks and drivers print what they like.
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    lines: queue.Queue[bytes] = queue.Queue()

    def say(kind: str, /, **fields: Any) -> None:
        print(json.dumps({"kvatlas_worker": 1, "type": kind, **fields}), file=output, flush=True)

    def listen() -> None:
        """On a thread of its own, so that it works while a driver call hangs."""
        try:
            for line in sys.stdin.buffer:
                lines.put(line)
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        answer(iter(lambda: json.loads(lines.get(timeout=IDLE_SECONDS)), None), say)
    except queue.Empty:
        say("failure", failure=f"kvatlas said nothing for {IDLE_SECONDS} s, so the memory was let go")
    except BaseException as error:
        say("failure", failure=summary(error))
    finally:
        os._exit(0)
