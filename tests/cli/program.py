"""Runs the built command line as a user would, and reads its results."""

from __future__ import annotations

import functools
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Iterable
from pathlib import Path
from typing import Any

PROGRAM = os.environ["KVATLAS"]
PATH_WITH_PROGRAM = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
ROOT = Path(__file__).parents[2]
SHARED = Path(os.environ.get("KVATLAS_SHARED_DIR", ROOT.parent / "shared"))
HAS_GUI = Path(PROGRAM).with_name("kvatlas-gui").exists()
HAS_SANITIZER = b"__asan_init" in Path(PROGRAM).read_bytes()
SKIPPED = 77  # The exit status that CTest shows as "Skipped".
KIB, MIB, GIB = 2**10, 2**20, 2**30


def run(*words: object, env: dict[str, str] | None = None, **options: Any) -> subprocess.CompletedProcess[str]:
    read = ("VLLM_", "SGLANG_", "PYTORCH_", "HF_")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(read)}
    clean["HF_HUB_OFFLINE"] = "1"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
    return subprocess.run([PROGRAM, *map(str, words)], env=clean | (env or {}), text=True, **options)


def output(*words: object, **options: Any) -> str:
    """Of a command that must succeed."""
    done = run(*words, **options)
    assert done.returncode == 0, (words, done.stderr)
    return done.stdout


def json_of(*words: object, **options: Any) -> Any:
    return json.loads(output(*words, "--format", "json", **options))


inspect, compare, transfer = (functools.partial(json_of, command) for command in ("inspect", "compare", "transfer"))


def listed(command: str) -> list[str]:
    """The names of the samples or the engines."""
    return [each["name"] for each in json_of(command)]


def sample_config(model: str) -> Path:
    return ROOT / f"samples/models/{model}.json"


def golden_config(model: str, file: str = "models.json") -> Any:
    return json.loads((ROOT / "tests/goldens" / file).read_text())[model]


def connector(name: str = "NixlConnector", role: str = "kv_both") -> list[str]:
    return ["--kv-transfer-config", json.dumps({"kv_connector": name, "kv_role": role})]


def into(files: Iterable[Path]) -> list[object]:
    return [word for file in files for word in ("-o", file)]


def rules(result: Any, severity: str | None = None) -> set[str]:
    return {each["rule"] for each in result["findings"] if severity in (None, each["severity"])}


def disagreeing(result: Any) -> list[str]:
    """The checks of a log that the plan does not bear out."""
    names = [check["name"] for check in result["agreement"]["checks"] if not check["agrees"]]
    assert bool(names) == ("prediction-mismatch" in rules(result))
    return names


def finding(result: Any, rule: str) -> Any:
    return next(each for each in result["findings"] if each["rule"] == rule)


def notes(result: Any, kind: str | None = None) -> str:
    return " ".join(note["text"] for note in result["plan"]["notes"] if kind in (None, note["kind"]))


def caveats(result: Any) -> str:
    return " ".join(result["verdict"]["caveats"])


class ProgramTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="kv atlas é "))
        self.addCleanup(shutil.rmtree, self.folder)

    def write(self, content: object, name: str = "given.json") -> Path:
        """Bytes and text as they are, and anything else as JSON."""
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def assert_fails(self, done: subprocess.CompletedProcess[str], status: int, *named: object) -> None:
        """No output, and one line of message that holds all of `named`."""
        self.assertEqual((done.returncode, done.stdout or ""), (status, ""), done.stderr)
        self.assertEqual(done.stderr.count("\n"), 1, done.stderr)
        for name in named:
            self.assertIn(str(name), done.stderr)
