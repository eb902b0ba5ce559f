"""Sets verification through PyTorch against Tensor.fill_ on as many bytes. Usage: torch_verify.py KVATLAS [DEVICE]

Run it in a Python that has PyTorch. Verification counts bytes written plus bytes read, and all of its round trips.
"""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import sys
import time

AIM = 0.5
ROUNDS = 3
LAYOUTS = {
    "dense, K and V apart": ["sample:dense"],
    "dense, one buffer": ["sample:dense", "--engine", "vllm"],
    "hybrid, shared tensors": ["sample:hybrid"],
    "hybrid, one buffer": ["sample:one-buffer"],
    "SGLang, a token a page": ["sample:dense", "--engine", "sglang"],
}


def fill_seconds(size: int, device: str) -> float:
    import torch

    tensor = torch.zeros(size, dtype=torch.int8, device=device)
    times = []
    for value in range(2):
        start = time.perf_counter()
        tensor.fill_(value)[-1].item()  # Reading waits for the device.
        times.append(time.perf_counter() - start)
    del tensor
    torch.cuda.empty_cache()
    return times[-1]


def main(program: str, device: str = "cpu") -> None:
    if not importlib.util.find_spec("torch"):
        print("SKIP: PyTorch is not installed; ./dev frameworks installs it")
        return
    budget = "2G" if device == "cpu" else "16G"
    environment = os.environ | {"KVATLAS_PYTHON": sys.executable}
    print(f"{'torch:' + device:26}{'verify':>11}{'fill_':>11}{'ratio':>7}")
    for name, source in LAYOUTS.items():
        command = [program, "inspect", *source, "--kv-cache-memory-bytes", budget, "--format", "json"]
        command += ["--allocate", f"torch:{device}", "--verify"]
        ours = peer = 0.0
        for _ in range(ROUNDS):  # In turn, so that a busy machine slows both alike.
            check = json.loads(subprocess.check_output(command, env=environment))["verification"]
            size = check["bytes_checked"]
            ours, peer = max(ours, 2 * size / check["seconds"]), max(peer, size / fill_seconds(size, device))
        verdict = "met" if ours >= AIM * peer else "MISSED"
        print(f"{name:26}{ours / 1e9:6.1f} GB/s{peer / 1e9:6.1f} GB/s{ours / peer:7.2f}  aim {AIM}: {verdict}")


if __name__ == "__main__":
    main(*sys.argv[1:])
