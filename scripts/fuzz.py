"""Fuzzes each parser under ASan and UBSan. Run it as `./dev fuzz [--seconds N] [PARSER...]`, which builds first.

Corpora stay in build-fuzz/corpus between runs. An input that shows a fault lands in tests/fuzz/found, where the test
suite replays it; mend the fault, and give the file a name that says what it holds.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

BUILD = Path("build-fuzz")
FOUND = Path("tests/fuzz/found")
LONGEST = 32768


def files(*patterns: str) -> list[bytes]:
    return [path.read_bytes() for pattern in patterns for path in sorted(Path().glob(pattern)) if path.is_file()]


def kvatlas(*words: str) -> bytes:
    return subprocess.check_output([BUILD / "bin/kvatlas", *words])


def configs() -> Iterable[bytes]:
    for collection in files("tests/goldens/models.json", "tests/goldens/families/models.json"):
        yield from (json.dumps(config).encode() for config in json.loads(collection).values())
    llama = json.loads(Path("samples/models/Llama-3.1-8B.json").read_text())
    for model in json.loads(Path("tests/goldens/mistral/models.json").read_text()).values():
        yield json.dumps(model["files"]["params.json"]).encode()
    family = {"like": "@llama", "derived": {"head_dim": "hidden_size / max(num_attention_heads, 1)"}}
    yield json.dumps(llama | {"model_type": "own", "kvatlas_families": {"own": family}}).encode()


def flags() -> Iterable[bytes]:
    for number, line in enumerate(Path("tests/goldens/layouts/vllm-0.10.2.jsonl").read_text().splitlines()):
        yield bytes([number % 256]) + json.loads(line)["case"].partition(" ")[2].encode()
    for number, sample in enumerate(json.loads(Path("samples/samples.json").read_text())):
        yield bytes([number]) + sample.get("arguments", "").encode()
    for engine in json.loads(kvatlas("engines", "--format", "json")):
        yield f"\0PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:64 -tp 4 --engine {engine['name']}".encode()


def saved() -> Iterable[bytes]:
    small = ["sample:dense", "--hf-overrides", '{"num_hidden_layers": 2}', "--format", "json"]
    result = kvatlas("inspect", *small)
    yield result
    yield kvatlas("inspect", *small, "--engine", "ascend-pr3404")
    yield kvatlas("compare", *small, "--after", "-tp 2")
    yield kvatlas("transfer", *small, "--decode-tp", "2")
    yield kvatlas("replay", *small, "--engine", "vllm", "--conversations", "2", "--output-len", "2", "--no-curve")
    request = {"kvatlas_worker": 1, "type": "allocate", "device": "host", "verify": True}
    yield json.dumps(request | {"scenario": json.loads(result)["scenario"]}).encode()


def proposals() -> Iterable[bytes]:
    for sample in ("ascend-pr3007", "ascend-pr3404-connector", "one-buffer", "sglang-stranded-pool"):
        yield kvatlas("export-layout", f"sample:{sample}")


def logs() -> Iterable[bytes]:
    return files("tests/source/logs/*", "tests/source/run-logs/*", "tests/source/sglang-logs/*")


def checkpoints() -> Iterable[bytes]:
    index = json.dumps({"metadata": {"total_size": 32}, "weight_map": {"w": "model-00001-of-00001.safetensors"}})
    header = json.dumps({"w": {"dtype": "F16", "shape": [4, 4], "data_offsets": [0, 32]}}).encode()
    shard = len(header).to_bytes(8, "little") + header
    return [index.encode() + b"\0" + shard, b"\0" + shard]


def servers() -> Iterable[bytes]:
    for folder in sorted(Path("tests/source/servers").iterdir()):
        pages = [folder / name for name in ("metrics.txt", "models.json", "server_info.json", "version.json")]
        yield b"\0".join(page.read_bytes() if page.exists() else b"" for page in pages)


def traces() -> Iterable[bytes]:
    line = json.dumps({"input_length": 600, "output_length": 3, "hash_ids": [1, "a"], "ids_cover_output": True})
    yield f"{line}\n{line}\n".encode()
    turn = {"t": 1.5, "in": 130, "out": 3, "hash_ids": [1, 2]}
    requests = [turn, {"t": 2, "requests": [turn]}]
    yield json.dumps({"block_size": 64, "hash_id_scope": "global", "requests": requests}).encode("utf-16")
    yield json.dumps([{"requests": requests}] * 2).encode()
    yield b"TIMESTAMP,ContextTokens,GeneratedTokens\r\n0,100,10\r\n"


SEEDS: dict[str, Callable[[], Iterable[bytes]]] = {
    "config": configs,
    "flags": flags,
    "saved": saved,
    "proposal": proposals,
    "checkpoint": checkpoints,
    "log": logs,
    "log_lines": logs,
    "launch": lambda: [seed for text in files("tests/source/*launches.txt") for seed in re.split(rb"\n=== .*\n", text)],
    "metrics": lambda: files("tests/source/servers/*/metrics.txt"),
    "server": servers,
    "trace": traces,
    "capture": lambda: files("tests/captures/*.json", "samples/recordings/*.json"),
    "snapshot": lambda: files("samples/recordings/*.pickle"),
}


def fuzz(parser: str, seconds: int) -> bool:
    corpus = BUILD / "corpus" / parser
    corpus.mkdir(parents=True, exist_ok=True)
    (FOUND / parser).mkdir(exist_ok=True)
    seeds = list(SEEDS[parser]())
    if not seeds:
        sys.exit(f"{parser} has no seeds")
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    # Without the seeds' words and some extreme numbers, few mutations would get past the first check.
    words = set(re.findall(rb"[\w.-]{3,40}", b" ".join(seeds))) | {b"%d" % 2**bits for bits in (16, 24, 31, 32, 62)}
    dictionary = BUILD / f"{parser}.dict"
    dictionary.write_bytes(b"".join(b'"%s"\n' % word for word in sorted(words)[:16000]))
    options = [f"-max_total_time={seconds}", f"-max_len={LONGEST}", f"-dict={dictionary}", "-timeout=60"]
    options += ["-report_slow_units=60", "-malloc_limit_mb=1000", f"-artifact_prefix={FOUND / parser}/"]
    with (BUILD / f"{parser}.log").open("w") as log:
        command = [f"{BUILD}/bin/fuzzer", str(corpus), *options]
        done = subprocess.run(command, env=os.environ | {"KVATLAS_PARSER": parser}, stderr=log, check=False)
    print(f"{parser}: {'a fault' if done.returncode else 'clean'}; see {log.name}", flush=True)
    return done.returncode == 0


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--seconds", type=int, default=600)
    options.add_argument("parsers", nargs="*", metavar="PARSER", help=", ".join(SEEDS))
    arguments = options.parse_args()
    if unknown := set(arguments.parsers) - set(SEEDS):
        options.error(f"no such parser: {', '.join(sorted(unknown))}")
    results = [fuzz(parser, arguments.seconds) for parser in arguments.parsers or SEEDS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
