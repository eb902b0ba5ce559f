"""Shows where every byte of an LLM server's KV cache goes.

    result = kvatlas.inspect("./Qwen3-8B", "-tp 2 --max-model-len 32K")
    result.summary.num_blocks

Each function runs the program `kvatlas` and gives its JSON, whose keys `kvatlas schema` describes.
"""

from ._commands import advise, compare, inspect, inspect_tensors, replay, sweep
from ._program import Error, GateFailed, InputError, program
from ._results import AdviceResult, Comparison, Finding, Record, ReplayResult, Result, Summary

__all__ = [
    "AdviceResult",
    "Comparison",
    "Error",
    "Finding",
    "GateFailed",
    "InputError",
    "Record",
    "ReplayResult",
    "Result",
    "Summary",
    "advise",
    "compare",
    "inspect",
    "inspect_tensors",
    "program",
    "replay",
    "sweep",
]
