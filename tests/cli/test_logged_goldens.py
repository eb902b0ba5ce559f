"""A log with the figures of a real engine's answer, and its budget rounded as a log prints it, agrees with the plan."""

import random
import shlex
import sys
import unittest

from program import GIB, ROOT, ProgramTest, disagreeing, inspect

sys.path.append(str(ROOT / "tests"))

from engines.expected_failures import matching_answers  # noqa: E402
from oracles.cases import GOLDENS, write_models  # noqa: E402


class LoggedGoldens(ProgramTest):
    def test_the_real_engines_figures_are_reproduced_from_a_rounded_budget(self):
        write_models(GOLDENS / "models.json", self.folder)
        for path in sorted([*GOLDENS.glob("layouts/*.jsonl"), *GOLDENS.glob("rocm/*.jsonl")]):
            records = [
                each
                for each in matching_answers(f"{path.parent.name}/{path.stem}")
                if len(each.get("stages", [])) == 1 and " --kv-cache-memory-bytes " in each["case"]
            ]
            # A forced count can exceed the card's memory, which the oracle's meta device never notices.
            records = [each for each in records if "--num-gpu-blocks-override" not in each["case"]]
            for record in random.Random(1).sample(records, 8):
                model, *words = shlex.split(record["case"])
                planned = inspect(model, *words, "--engine", record["engine"], cwd=self.folder)["summary"]
                del words[(at := words.index("--kv-cache-memory-bytes")) : at + 2]
                summary = record["stages"][0]["summary"]
                if not summary.get("kv_cache_tokens"):
                    continue
                log = f"""INFO vLLM API server version {record["engine"].removeprefix("vllm-")}
                    INFO Available KV cache memory: {planned["budget_bytes"] / GIB:.2f} GiB
                    INFO GPU KV cache size: {summary["kv_cache_tokens"]:,} tokens"""
                if "logged_padding_percent" in summary:
                    log += f"\nINFO Padding mamba page size by {summary['logged_padding_percent']:.2f}% to ensure"
                with self.subTest(record["engine"], case=record["case"]):
                    self.assertEqual(
                        disagreeing(inspect("-", "--model", model, *words, input=log, cwd=self.folder)), []
                    )


if __name__ == "__main__":
    unittest.main()
