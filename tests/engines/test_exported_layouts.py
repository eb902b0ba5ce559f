"""An exported proposal gives the engine's own views and requests. With a count and a seed, it draws other plans."""

import json
import random
import sys
import tempfile
import unittest
from pathlib import Path

import asking  # noqa: F401
from check import USUAL, read_goldens
from oracles.cases import GOLDENS, Case, write_models
from program import inspect, listed, output, run

COUNT, SEED = map(int, sys.argv[1:3]) if len(sys.argv) > 2 else (72, 19)
SAME = ("views", "buffers", "groups", "ledger", "summary", "torch")


def layout_of(result):
    return {key: result[key] for key in SAME} | {"rules": [each["rule"] for each in result["findings"]]}


class ExportedLayouts(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        write_models(GOLDENS / "models.json", cls.folder)

    def draw(self):
        """Each engine in turn, with a case of its goldens that has a layout. The frozen ones take those of 0.10.2."""
        cases = {}
        for record in read_goldens(USUAL).values():
            cases.setdefault(record["engine"], []).append(Case.parse(record["case"]))
        engines = listed("engines")
        chance = random.Random(SEED)
        for index in range(COUNT):
            engine = engines[index % len(engines)]
            for _ in range(100):
                case = chance.choice(cases.get(engine, cases["vllm-0.10.2"]))
                words = [case.model, *case.flags, "--engine", engine]
                done = run("inspect", *words, "--format=json", cwd=self.folder, env=case.variables)
                if done.returncode == 0 and (result := json.loads(done.stdout))["views"]:
                    yield words, case.variables, result
                    break
            else:
                self.fail(f"no draw gives a cache on {engine}")

    def export(self, words, variables=None):
        output("export-layout", *words, "-o", "proposal.json", cwd=self.folder, env=variables)
        return (self.folder / "proposal.json").read_text()

    def assert_copies(self, own, *change):
        own, copy = layout_of(own), layout_of(inspect("proposal.json", *change, cwd=self.folder))
        self.assertTrue(own["views"])
        self.assertEqual([key for key in own if copy[key] != own[key]], [])

    def test_a_copy_is_the_engines_layout_in_80_lines(self):
        for words, variables, own in self.draw():
            with self.subTest(" ".join(words), **variables):
                self.assertLessEqual(self.export(words, variables).count("\n"), 80)
                self.assert_copies(own)

    def test_rare_views_are_copied_too(self):
        for line in (
            "Nemotron-H-56B-Base-8K --use-replayssm -tp 8 --kv-cache-memory-bytes 30G",  # One role, with other axes
            "Qwen3.5-27B --kept-gib 10",  # State in a reservation
            "gemma-3-1b-it --engine ascend-0.35.0rc1",  # Layers that are allocated in two ways
        ):
            with self.subTest(line):
                self.export(line.split())
                self.assert_copies(inspect(*line.split(), cwd=self.folder))

    def test_a_copy_follows_flags_that_it_was_not_fitted_to(self):
        for sample in ("hybrid", "dense", "sliding-window", "one-buffer", "ascend-pr3007", "ascend-pr3404-connector"):
            self.export([f"sample:{sample}"])
            for change in (
                ["-tp", "16"],
                ["--kv-cache-memory-bytes", "7G", "-tp", "1"],
                ["-tp=4", "-pp=2", "--rank=4"],
            ):
                with self.subTest(sample, change=change):
                    self.assert_copies(inspect(f"sample:{sample}", *change), *change)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
