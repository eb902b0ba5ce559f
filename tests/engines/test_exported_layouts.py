"""An exported proposal gives the engine's own views and requests. With a count and a seed, it draws other plans."""

import json
import random
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from asking import PROGRAM
from check import USUAL, read_records
from oracles.cases import GOLDENS, Case, write_models

COUNT, SEED = map(int, sys.argv[1:3]) if len(sys.argv) > 2 else (72, 19)
SAME = ("views", "buffers", "groups", "ledger", "summary", "torch")


def kvatlas(folder, *words, variables=None):
    env = {"HF_HUB_OFFLINE": "1"} | (variables or {})
    return subprocess.run([PROGRAM, *words], cwd=folder, env=env, capture_output=True, text=True, timeout=120)


def result_of(done):
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    return {key: result[key] for key in SAME} | {"rules": [finding["rule"] for finding in result["findings"]]}


class ExportedLayouts(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        write_models(GOLDENS / "models.json", cls.folder)

    def draw(self):
        """Each engine in turn, with a case of its goldens that has a layout. The frozen ones take those of 0.10.2."""
        cases = {}
        for record in read_records(USUAL).values():
            cases.setdefault(record["engine"], []).append(Case.parse(record["case"]))
        engines = [engine["name"] for engine in json.loads(kvatlas(".", "engines", "--format=json").stdout)]
        chance = random.Random(SEED)
        for index in range(COUNT):
            engine = engines[index % len(engines)]
            for _ in range(100):
                case = chance.choice(cases.get(engine, cases["vllm-0.10.2"]))
                words = [case.model, *case.flags, "--engine", engine]
                done = kvatlas(self.folder, "inspect", *words, "--format=json", variables=case.variables)
                if done.returncode == 0 and result_of(done)["views"]:
                    break
            yield words, case.variables, result_of(done)

    def export(self, words, variables=None):
        done = kvatlas(self.folder, "export-layout", *words, "-o", "proposal.json", variables=variables)
        self.assertEqual(done.returncode, 0, done.stderr)
        return (self.folder / "proposal.json").read_text()

    def assert_same(self, copy, own):
        self.assertTrue(own["views"])
        self.assertEqual([key for key in own if copy[key] != own[key]], [])

    def test_a_copy_is_the_engines_layout_in_80_lines(self):
        for words, variables, own in self.draw():
            with self.subTest(" ".join(words), **variables):
                self.assertLessEqual(self.export(words, variables).count("\n"), 80)
                self.assert_same(result_of(kvatlas(self.folder, "inspect", "proposal.json", "--format=json")), own)

    def test_rare_views_are_copied_too(self):
        for line in (
            "Nemotron-H-56B-Base-8K --use-replayssm -tp 8 --kv-cache-memory-bytes 30G",  # One role, with other axes
            "Qwen3.5-27B --kept-gib 10",  # State in a reservation
            "gemma-3-1b-it --engine ascend-0.35.0rc1",  # Layers that are allocated in two ways
        ):
            with self.subTest(line):
                self.export(line.split())
                own, copy = (
                    result_of(kvatlas(self.folder, "inspect", *words, "--format=json"))
                    for words in (line.split(), ["proposal.json"])
                )
                self.assert_same(copy, own)

    def test_a_copy_follows_flags_that_it_was_not_fitted_to(self):
        for sample in ("hybrid", "dense", "sliding-window", "one-buffer", "ascend-pr3007", "ascend-pr3404-connector"):
            self.export([f"sample:{sample}"])
            for change in (["-tp", "16"], ["--kv-cache-memory-bytes", "7G", "-tp", "1"], ["-pp", "2", "--rank", "4"]):
                with self.subTest(sample, change=change):
                    tp = ["-tp", "4"] if "-pp" in change else []
                    own, copy = (
                        result_of(kvatlas(self.folder, "inspect", source, *change, *tp, "--format=json"))
                        for source in (f"sample:{sample}", "proposal.json")
                    )
                    self.assert_same(copy, own)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
