"""Remakes the fixtures of the installed vLLM, by starting it under the capture plugin. Needs no GPU or network.

The plugin is installed and switched on as a user would do it. vLLM's own code finds it, plans, allocates real tensors
on the CPU and registers them. The card, the profile run, the warm-up, the virtual-memory driver and the NIXL
library stand in.
"""

from __future__ import annotations

import copy
import ctypes
import importlib
import importlib.metadata
import json
import mmap
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import MagicMock, patch

import torch

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))

from oracles.cases import GOLDENS, read_drafts, read_models  # noqa: E402
from oracles.engine import load_engine  # noqa: E402
from oracles.glue.lookup import make_config  # noqa: E402
from oracles.glue.machine import META  # noqa: E402

RELEASE = importlib.metadata.version("vllm")
IS_OLD = RELEASE == "0.10.2"
MODELS = read_models(GOLDENS / "models.json")
BUDGET = 96 << 20
NIXL = '{"kv_connector":"NixlConnector","kv_role":"kv_both","kv_connector_extra_config":{"token":"hf_secret"}}'
# A model of the goldens, its depth, and the flags.
CASES = {
    "hybrid": ("Qwen3-Next-80B-A3B", 8, "-tp 2"),
    "sliding": ("gemma-3-1b-it", 8, "--max-num-batched-tokens 256 --max-num-seqs 8"),
    "latent": ("DeepSeek-V2-Lite", 3, "-tp 2 --block-size 64"),
    "pipeline": ("Llama-3.2-1B", 3, "-pp 2 --kv-cache-dtype fp8"),
    "nixl": ("Llama-3.2-1B", 2, f"--kv-transfer-config {NIXL}"),
    "crash": ("Qwen3-Next-80B-A3B", 4, ""),
}
if not IS_OLD:
    CASES["extensible"] = ("Qwen3-Next-80B-A3B", 8, "-tp 2")
if RELEASE not in ("0.10.2", "0.35.0"):
    DRAFT = '{"model":"drafts/EAGLE3-Llama-8B","method":"eagle3","num_speculative_tokens":3}'
    CASES["draft"] = ("Llama-3.1-8B", 4, f"--speculative-config {DRAFT}")
    CASES["skipped"] = ("gemma-3-1b-it", 8, "--kv-cache-dtype fp8 --kv-cache-dtype-skip-layers sliding_window")
    CASES["replay"] = ("Nemotron-3-Nano-30B-A3B", 6, "--use-replayssm --replayssm-buffer-len 8 -tp 2")
BLOCKS_AFTER_WARM_UP = 70


class CacheOnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Gives real memory to the cache alone, or fails as a full card would."""

    def __init__(self, fails: bool) -> None:
        super().__init__()
        self.fails = fails

    def __torch_function__(self, function: Any, _types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.zeros and "allocate_kv_cache" in sys._getframe(1).f_code.co_name:
            if self.fails:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            kwargs = kwargs | {"device": "cpu"}
        return function(*args, **(kwargs or {}))


class NixlAgent:
    def __init__(self, *_: Any) -> None:
        pass

    def get_reg_descs(self, ranges: Any, _kind: str) -> Any:
        return ranges

    def __getattr__(self, name: str) -> Any:
        return MagicMock(return_value=b"" if name == "get_agent_metadata" else 0)


def stand_in_for_nixl() -> None:
    library = ModuleType("nixl._api" if IS_OLD else "nixl_rocm._api")
    vars(library).update(nixl_agent=NixlAgent)
    sys.modules[library.__name__] = library
    home = "vllm.distributed.kv_transfer.kv_connector.v1." + ("nixl_connector" if IS_OLD else "nixl.base_worker")
    patch(f"{home}.NixlWrapper", NixlAgent).start()
    if IS_OLD:  # It would listen on a port.
        patch(f"{home}.NixlConnectorWorker._nixl_handshake_listener", lambda _, __, ready, *___: ready.set()).start()
    else:
        patch(f"{home}.nixl_agent_config", MagicMock()).start()
        patch("vllm.distributed.kv_transfer.kv_transfer_state._sync_engine_id_across_tp").start()


def stand_in_for_virtual_memory() -> None:
    """The engine reserves addresses and maps pages into them; here they are the host's, and mapped from the start."""
    from vllm.utils.extensible_tensor import ExtensibleTensor

    granule = 2 << 20
    space = mmap.mmap(-1, 1 << 30)
    first = -(-ctypes.addressof(ctypes.c_char.from_buffer(space)) // granule) * granule
    driver = MagicMock(dlpack_device_type=1, space=space)
    driver.uint8_tensor.return_value = None
    driver.granularity.return_value = granule
    driver.reserve.side_effect = [first, first + 4 * BUDGET]
    patch("vllm.utils.extensible_tensor.get_vmm_driver", lambda: driver).start()
    home = "vllm.v1.worker.extensible_kv_cache"
    patch(f"{home}.ExtensibleTensor", lambda size, device, **more: ExtensibleTensor(size, "cuda:0", **more)).start()
    patch(f"{home}.device_memory_info", lambda _: (BUDGET, BUDGET)).start()
    patch("vllm.v1.worker.gpu_worker._min_across_ranks", lambda blocks: blocks).start()


def start_workers(glue: Any, config: Any) -> list[Any]:
    from vllm.distributed.kv_transfer import ensure_kv_transfer_initialized
    from vllm.v1.worker import gpu_worker

    def init_device(worker: Any) -> None:
        stage = worker.rank // config.parallel_config.tensor_parallel_size
        worker.device = META
        if IS_OLD:
            ensure_kv_transfer_initialized(worker.vllm_config)
            worker.model_runner = glue.make_runner(worker.vllm_config, stage)
        else:
            worker.model_runner = glue.make_worker(worker.vllm_config, stage).model_runner

    gpu_worker.ensure_kv_transfer_initialized = ensure_kv_transfer_initialized
    gpu_worker.Worker.init_device = init_device
    gpu_worker.Worker.determine_available_memory = lambda _: BUDGET
    gpu_worker.Worker._resolve_requested_memory = lambda _: BUDGET
    times = SimpleNamespace(language_model=0, encoder=0, num_kv_blocks=BLOCKS_AFTER_WARM_UP)
    gpu_worker.Worker.compile_or_warm_up_model = lambda _: times
    home = importlib.import_module("vllm.worker.worker_base" if IS_OLD else "vllm.v1.worker.worker_base")
    ranks = range(config.parallel_config.world_size)
    wrappers = []
    for rank in ranks:
        own = copy.deepcopy(config) if len(ranks) > 1 else config
        wrapper = home.WorkerWrapperBase(own, rank) if IS_OLD else home.WorkerWrapperBase(rank)
        arguments = {"vllm_config": own, "local_rank": 0, "rank": rank, "distributed_init_method": ""}
        with glue.on_stage(own, rank // config.parallel_config.tensor_parallel_size):
            wrapper.init_worker([arguments] * len(ranks))
            wrapper.init_device()
        wrappers.append(wrapper)
    return wrappers


def start(glue: Any, model: Path, flags: list[str], name: str) -> list[Any]:
    """Returns each rank's answer to the worker extension's call."""
    from vllm.v1.engine.core import EngineCore
    from vllm.v1.executor.abstract import Executor

    own = ["--max-num-seqs=16", "--max-model-len=2048", "--worker-extension-cls=kvatlas.capture.Extension"]
    config = make_config(model, [*own, *flags])
    wrappers = start_workers(glue, config)

    def call(_: Any, method: str, timeout: Any = None, args: Any = (), kwargs: Any = None) -> list[Any]:
        if method == "extensible_kv_cache_unsupported_reason":
            return [None if name == "extensible" else "there is no virtual memory"]
        results = []
        for rank, wrapper in enumerate(wrappers if method != "notify_kv_cache_ready" else []):
            stage = rank // config.parallel_config.tensor_parallel_size
            with glue.on_stage(wrapper.vllm_config, stage), CacheOnCpu(name == "crash"):
                results.append(getattr(wrapper, method)(*copy.deepcopy(args), **(kwargs or {})))
        return results

    members = {"collective_rpc": call, "_init_executor": lambda _: None, "check_health": lambda _: None}
    executor = type("Executor", (Executor,), members)(config)
    core = SimpleNamespace(model_executor=executor, collective_rpc=executor.collective_rpc)
    EngineCore._initialize_kv_caches(core, config)
    return call(None, "kvatlas_capture")


def record(glue: Any, name: str) -> None:
    model, depth, flags = CASES[name]
    folder = Path(os.environ["KVATLAS_CAPTURE"])
    for old in folder.glob("rank-*"):
        old.unlink()
    config = MODELS[model] | {"num_hidden_layers": depth}
    if "hybrid_override_pattern" in config:
        config["hybrid_override_pattern"] = config["hybrid_override_pattern"][:depth]
    for draft, values in read_drafts().items():
        (folder / draft).mkdir(parents=True, exist_ok=True)
        (folder / draft / "config.json").write_text(json.dumps(values))
    os.chdir(folder)
    home = folder / f"{model}-{depth}-layers"
    home.mkdir(parents=True, exist_ok=True)
    (home / "config.json").write_text(json.dumps(config))
    if name == "nixl":
        stand_in_for_nixl()
    if name == "extensible":
        stand_in_for_virtual_memory()

    steps: list[str] = []
    replace = Path.replace

    def note_step(draft: Path, target: Path) -> Path:
        written = json.loads(draft.read_text())
        step = "failed" if "error" in written else "registered" if "registered" in written else written["stage"]
        if written["rank"] == 0 and step not in steps:
            steps.append(step)
        return replace(draft, target)

    answers = None
    with patch.object(Path, "replace", note_step):
        try:
            answers = start(glue, home, flags.split(), name)
        except torch.OutOfMemoryError:
            assert name == "crash"
    endings = {"crash": ["failed"], "nixl": ["allocated", "registered"], "extensible": ["running"]}
    ending = endings.get(name, ["allocated", "running"])
    assert steps == ["profiled", "planned", *ending], steps
    captures = [json.loads(file.read_text()) for file in sorted(folder.glob("rank-*.json"))]
    assert name == "crash" or answers == captures, "the extension and the plugin differ"
    lines = ",\n".join(json.dumps(capture, separators=(",", ":")) for capture in captures)
    (HERE / f"vllm-{RELEASE}-{name}.json").write_text(f'{{"results":[\n{lines}\n]}}\n')


def main() -> int:
    if "KVATLAS_CAPTURE" not in os.environ:
        with tempfile.TemporaryDirectory() as folder:
            # The wheel's entry point, for the checkout's package.
            (info := Path(folder, "kvatlas-0.dist-info")).mkdir()
            (info / "METADATA").write_text("Name: kvatlas\n")
            (info / "entry_points.txt").write_text("[vllm.general_plugins]\nkvatlas = kvatlas.capture:register\n")
            path = f"{folder}:{HERE.parents[1] / 'python'}"
            variables = {"PYTHONPATH": path, "KVATLAS_CAPTURE": f"{folder}/captures", "PYTHONDONTWRITEBYTECODE": "1"}
            return subprocess.run([sys.executable, *sys.argv], env=os.environ | variables).returncode
    glue = load_engine(MODELS[model] for model, _, _ in CASES.values())
    failures = 0
    for name in sys.argv[1:] or CASES:
        # In a child, because the engine remembers its choices in globals.
        child = multiprocessing.get_context("fork").Process(target=record, args=(glue, name))
        child.start()
        child.join()
        failures += child.exitcode != 0
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
