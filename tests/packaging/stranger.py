"""A stranger's model, what it must give, and how to run a command that must succeed."""

from __future__ import annotations

import subprocess
from typing import Any

CONFIG = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "num_hidden_layers": 16,
    "hidden_size": 2048,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 4096,
    "torch_dtype": "bfloat16",
}
FLAGS = ["--kv-cache-memory-bytes", "1G", "--block-size", "16"]
# 16 layers, K and V, 8 heads of 64, two bytes each, 16 tokens.
BLOCKS = 2**30 // (16 * 2 * 8 * 64 * 2 * 16)


def output(*words: object, **options: Any) -> str:
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return str(done.stdout)
