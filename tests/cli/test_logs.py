"""Start-up logs. Those in tests/source/logs are made up in each release's formats, with figures from arithmetic."""

import json
import shlex
import unittest

from program import ROOT, ProgramTest, disagreeing, inspect, output, run, sample_config

LOGS = ROOT / "tests/source/logs"
SAMPLE = (ROOT / "samples/sources/start-up.log").read_text()
MODEL = ["--model", sample_config("Llama-3.1-8B")]

# The engine, the clean flags, and the blocks. On one rank a token takes 128 KiB, or half of that in fp8.
STARTS = {
    "ascend": ("ascend-0.23.0", "--max-model-len 8192", 2432),
    "bug-report": ("vllm-0.11.2", "-tp 2 --kv-cache-dtype fp8", 20525),
    "colours-and-ranks": ("vllm-0.10.2", "-tp 2 --max-model-len 8192", 59112),
    "compose-two-servers": ("vllm-0.24.0", "--max-model-len 8192 --kv-cache-dtype fp8", 52100),
    "data-parallel": ("vllm-0.27.1", "--max-model-len 8192 -dp 2", 25550),
    "docker-json": ("vllm-0.19.1", "--max-model-len 8192", 27001),
    "extensible": ("vllm-0.35.0", "--max-model-len 8192", 7301),
    "flashinfer": ("vllm-0.19.1", "--max-model-len 8192 --attention-backend FLASHINFER", 27001),
    "nixl-debug": (
        "vllm-0.10.2",
        '--max-model-len 8192 --kv-transfer-config {"kv_connector":"NixlConnector","kv_role":"kv_both"}',
        2000,
    ),
    "ray-pipeline": ("vllm-0.10.2", "-pp 2 --max-model-len 8192", 57443),
    "restarts-kubectl": ("vllm-0.11.2", "--max-model-len 8192 --kv-cache-dtype fp8 --accelerator l4", 5030),
}
FAILURES = {
    "too-long": ("not_enough_memory", "--max-model-len 40240"),
    "negative-budget": ("not_enough_memory", "leave no memory"),
    "device-in-use": ("out_of_memory", "--gpu-memory-utilization 0.39"),
    "weights-do-not-fit": ("out_of_memory", "loaded the weights"),
    "graphs-do-not-fit": ("out_of_memory", "--enforce-eager"),
    "other-failure": ("failed_in_log", "NCCL error"),
}


class Logs(ProgramTest):
    def read(self, text, *words):
        return inspect("-", *MODEL, *words, input=text)

    def test_each_start_gives_the_layout_of_its_clean_flags(self):
        self.assertEqual({path.stem for path in LOGS.iterdir()}, STARTS.keys() | FAILURES.keys())
        for name, (engine, flags, blocks) in STARTS.items():
            with self.subTest(name):
                result = inspect(LOGS / f"{name}.log", *MODEL)
                self.assertEqual((result["plan"]["engine"], result["summary"]["num_blocks"]), (engine, blocks))
                self.assertEqual(disagreeing(result), [])
                self.assertGreaterEqual(len(result["agreement"]["checks"]), 3)
                self.assertNotIn("SECRET", json.dumps(result))
                given, logged = (",".join(map(str, result["scenario"][key])) for key in ("available_gib", "logged_gib"))
                budgets = ["--available-gib", logged, "--kept-gib", given] if logged else ["--available-gib", given]
                clean = inspect(MODEL[1], "--engine", engine, *flags.split(), *budgets)
                for part in ("summary", "groups", "views"):
                    self.assertEqual(result[part], clean[part])

    def test_a_failed_start_is_explained(self):
        for name, (refusal, named) in FAILURES.items():
            with self.subTest(name):
                result = inspect(LOGS / f"{name}.log", *MODEL)
                self.assertEqual((result["summary"]["starts"], result["summary"]["refusal"]), (False, refusal))
                self.assertEqual(result["findings"][0]["rule"], "does-not-start")
                self.assertIn(named, json.dumps(result["findings"][0]))
                self.assertEqual(disagreeing(result), [])
                self.assertNotIn("SECRET", json.dumps(result))

    def test_a_figure_disagrees_only_beyond_the_rounding(self):
        # 52.735 to 52.745 GiB hold 27,000 to 27,005 blocks of 2 MiB.
        text = (LOGS / "flashinfer.log").read_text()
        for blocks, agrees in ((26999, False), (27000, True), (27005, True), (27006, False)):
            changed = text.replace("432,016", f"{blocks * 16:,}").replace("52.74x", f"{blocks / 512:.2f}x")
            self.assertEqual("kv_cache_tokens" not in disagreeing(self.read(changed)), agrees, blocks)
        self.assertEqual(disagreeing(self.read(SAMPLE.replace("40,240", "40,256"))), ["kv_cache_tokens"])
        self.assertEqual(disagreeing(self.read(SAMPLE.replace("2.46x", "2.47x"))), ["max_concurrency"])
        short = (LOGS / "nixl-debug.log").read_text().replace("65536000", "65503232", 1)
        self.assertEqual(disagreeing(self.read(short)), ["registered_bytes"])

    def test_an_edit_that_profiles_again_turns_the_budget_into_an_estimate(self):
        for words in ("--max-model-len 8192", "--max-num-batched-tokens 4096", "-tp 2", "--engine vllm-0.11.2"):
            result = self.read(SAMPLE, *words.split())
            self.assertEqual((result["summary"]["budget_is_estimate"], result["agreement"]), (True, None), words)
        result = self.read(SAMPLE, "--block-size", 32)
        self.assertEqual((result["summary"]["budget_bytes"], result["agreement"]["checks"]), (5275044249, []))

    def test_words_beside_a_log_overrule_what_is_inferred_from_it(self):
        # 15 GiB of weights and 100 of cache, at a utilisation of 0.9, need 128 GiB: the H200 is the next size up.
        text = (LOGS / "flashinfer.log").read_text().replace("52.74 GiB", "100.00 GiB")
        batch = "INFO [scheduler.py:1] Chunked prefill is enabled with max_num_batched_tokens=4096.\n"
        text = text.replace("\n", "\n" + batch, 1)
        stated, backend = ["--max-model-len", "8192"], "--attention-backend=FLASHINFER"
        logged = [*stated, "--max-num-batched-tokens", "4096", backend]
        edit = ["--max-num-batched-tokens", "1024"]
        for words, flags, card in (
            ([], logged, "h200"),
            (edit, [*stated, backend, *edit], "h200"),
            (["--accelerator", "l4"], logged, "l4"),
        ):
            with self.subTest(words):
                scenario = self.read(text, *words)["scenario"]
                self.assertEqual((scenario["flags"], scenario["accelerator"]), (flags, card))
                baseline = scenario["measured_with"]
                self.assertEqual((baseline["flags"], baseline["accelerator"]), (logged, "h200"))
        scenario = self.read(text, "--available-gib", 9)["scenario"]
        self.assertEqual((scenario["flags"], scenario["accelerator"]), (logged, "h200"))
        self.assertIsNone(scenario["measured_with"])

    def test_a_log_from_a_web_page_or_from_windows_reads_the_same(self):
        expected = self.read(SAMPLE)["agreement"]
        self.assertEqual(self.read(SAMPLE.replace(" ", "\u00a0"))["agreement"], expected)
        (self.folder / "out").write_bytes(SAMPLE.replace("\n", "\r\n").encode("utf-16"))
        self.assertEqual(inspect(self.folder / "out", *MODEL)["agreement"], expected)

    def test_flags_complete_an_excerpt(self):
        lines = (LOGS / "bug-report.log").read_text().splitlines(keepends=True)[-5:-1]
        self.assertIn("kv_cache_tokens", disagreeing(self.read("".join(lines))))
        flags = ["-tp", 2, "--kv-cache-dtype", "fp8"]
        for excerpt in (lines, [lines[0], *lines[2:]]):
            result = self.read("".join(excerpt), *flags)
            self.assertEqual((disagreeing(result), result["summary"]["num_blocks"]), ([], 20525))
        self.assert_fails(run("inspect", "-", input="".join(lines)), 2, "--model")

    def test_a_named_engine_stands_in_for_a_release_that_is_not_logged(self):
        # These lines are vLLM 0.10.2's own, for this model on two ranks with 20 GiB.
        text = """INFO [cuda.py:379] Using FlexAttention backend for head_size=72 on V1 engine.
            INFO [cuda.py:362] Using Flash Attention backend on V1 engine.
            WARNING [kv_cache_utils.py] Add 8 padding layers, may waste at most 15.38% KV cache memory
            INFO [kv_cache_utils.py] GPU KV cache size: 74,896 tokens
            INFO [kv_cache_utils.py] Maximum concurrency for 32,768 tokens per request: 5.95x"""
        words = ["--model", "sample:gemma-3-27b-it", "--engine", "vllm-0.10.2", "-tp", 2]
        result = inspect("-", *words, "--kv-cache-memory-bytes", "20G", input=text)
        self.assertEqual((len(result["agreement"]["checks"]), disagreeing(result)), (4, []))
        self.assertEqual(result["verdict"]["caveats"], [])
        self.assertEqual(disagreeing(inspect("-", *words, input=text.replace("Add 8", "Add 7"))), ["padding_layers"])

    def test_logged_memory_reaches_the_device_bar_and_the_saved_file(self):
        saved = self.folder / "saved.json"
        output("inspect", "sample:log", "-o", saved, "-o", self.folder / "page.svg")
        result = json.loads(saved.read_text())
        memory = {name: round(size / 2**30, 2) for name, size in result["agreement"]["memory"].items()}
        self.assertEqual([memory[f"{name}_bytes"] for name in ("weight", "activation", "graph")], [14.99, 1.19, 0.52])
        self.assertEqual(result["plan"]["accelerator"], "rtx-4090")
        page = (self.folder / "page.svg").read_text()
        self.assertTrue("14.99 GiB" in page and "~14.99" not in page and "Graphs" in page)
        self.assertEqual(inspect(saved), result)
        self.assertEqual(inspect(saved, "--request-len", 100)["agreement"], result["agreement"])
        self.assertEqual(inspect(*shlex.split(result["command"])[2:])["summary"], result["summary"])


if __name__ == "__main__":
    unittest.main()
