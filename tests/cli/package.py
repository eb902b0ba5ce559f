"""The checkout's `import kvatlas`, set to run the built program."""

import os
import sys

from program import PROGRAM, ROOT

for name in [name for name in os.environ if name.startswith(("VLLM_", "SGLANG_", "PYTORCH_"))]:
    del os.environ[name]
os.environ |= {"KVATLAS_PROGRAM": PROGRAM, "PYTHONPATH": str(ROOT / "python"), "HF_HUB_OFFLINE": "1"}
sys.path.insert(0, os.environ["PYTHONPATH"])

import kvatlas  # noqa: E402, F401

MANUAL = (ROOT / "docs/python.md").read_text() + (ROOT / "docs/guides/ci.md").read_text()
