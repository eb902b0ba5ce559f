"""Runs the built command line as a user would."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

PROGRAM = os.environ["KVATLAS"]
ROOT = Path(__file__).parents[2]
HAS_GUI = Path(PROGRAM).with_name("kvatlas-gui").exists()
HAS_SANITIZER = b"__asan_init" in Path(PROGRAM).read_bytes()


def run(*words: object, env: dict[str, str] | None = None, **options: Any) -> subprocess.CompletedProcess[str]:
    read = ("VLLM_", "SGLANG_", "PYTORCH_", "HF_")
    clean = {name: value for name, value in os.environ.items() if not name.startswith(read)}
    clean["HF_HUB_OFFLINE"] = "1"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
    return subprocess.run([PROGRAM, *map(str, words)], env=clean | (env or {}), text=True, **options)


def inspect(*words: object, **options: Any) -> Any:
    done = run("inspect", *words, "--format", "json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def rules(result: Any, severity: str | None = None) -> set[str]:
    return {finding["rule"] for finding in result["findings"] if severity in (None, finding["severity"])}


class ProgramTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="kv atlas é "))
        self.addCleanup(shutil.rmtree, self.folder)

    def assert_fails(self, done: subprocess.CompletedProcess[str], status: int, *named: object) -> None:
        """No output, and one line of message that holds all of `named`."""
        self.assertEqual((done.returncode, done.stdout or ""), (status, ""), done.stderr)
        self.assertEqual(done.stderr.count("\n"), 1, done.stderr)
        for name in named:
            self.assertIn(str(name), done.stderr)
