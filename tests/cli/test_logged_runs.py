"""What a log shows outranks the prediction. The logs in tests/source/run-logs are made up in the engines' formats.

On one rank, a token of Llama 3.1 8B takes 128 KiB, so 16 of them take 2 MiB and 50 GiB hold 25,600 such blocks.
"""

import json
import resource
import subprocess
import sys
import textwrap
import unittest

from program import HAS_SANITIZER, ROOT, ProgramTest, caveats, finding, inspect, output, rules, run

LOGS = {path.stem: path.read_text() for path in (ROOT / "tests/source/run-logs").iterdir()}
MODEL = ["--model", "sample:Llama-3.1-8B"]
MISMATCH = "prediction-mismatch"

# The engine, the card's platform, the block size and the blocks.
RUNS = {
    "crash-while-serving": ("vllm-0.19.1", "NVIDIA", 16, 25601),
    "script-exception": ("vllm-0.24.0", "NVIDIA", 16, 25601),
    "profiling-cache": ("vllm-0.19.1", "NVIDIA", 16, 25601),
    "poorer-rank": ("vllm-0.19.1", "NVIDIA", 16, 61000),
    "untagged-build": ("vllm-0.17.1", "NVIDIA", 16, 25601),
    "fork-backend": ("vllm-0.22.1", "NVIDIA", 16, 25601),
    "rocm-backend-table": ("vllm-0.36.0", "AMD", 16, 76801),
    "cpu": ("vllm-0.32.0", "the platform cpu", 128, 256),
    "old-ascend": ("ascend-pr3760", "Ascend", 128, 2368),
    "v0-engine": ("vllm-0.6.3", "NVIDIA", 32, 12001),
}
UP = LOGS["profiling-cache"]


def read(text, *words):
    return inspect("-", *MODEL, *words, input=text)


def without(text, *parts):
    return "".join(line for line in text.splitlines(keepends=True) if not any(part in line for part in parts))


class LoggedRuns(ProgramTest):
    def test_each_run_starts_with_its_logged_pool(self):
        for name, (engine, card, block_size, blocks) in RUNS.items():
            with self.subTest(name):
                result = read(LOGS[name])
                summary = result["summary"]
                self.assertEqual(
                    (result["plan"]["engine"], summary["starts"], summary["block_size"], summary["num_blocks"]),
                    (engine, True, block_size, blocks),
                )
                self.assertIn(card, result["verdict"]["assumptions"])
                self.assertFalse(summary["budget_is_estimate"])
                self.assertNotIn(MISMATCH, rules(result))
                self.assertNotIn("SECRET", json.dumps(result))

    def test_a_count_that_the_budget_does_not_give_is_the_pool_and_a_mismatch(self):
        halved = UP.replace("409,616", "204,800").replace("50.00x", "25.00x")
        fixed = halved.replace("8192}", "8192, 'kv_cache_memory_bytes': 53687091200}")
        for text in (halved, fixed):
            saved = self.folder / "saved.json"
            output("inspect", "-", *MODEL, "-o", saved, input=text)
            for result in (read(text), inspect(saved, "--request-len", 8192)):
                summary = result["summary"]
                self.assertEqual((summary["num_blocks"], summary["kv_cache_tokens"]), (12800, 204800))
                self.assertTrue(summary["sizes_are_assumed"])
                self.assertEqual(summary["requests_that_fit"], 24)  # Of 512 blocks each, beside the null block.
                self.assertIn("204,800, against 409,600", finding(result, MISMATCH)["message"])
            self.assertIn("run's own count", caveats(read(text, "--block-size", 32)))

    def test_a_count_that_no_budget_gives_is_not_dropped(self):
        result = read(without(UP, "Available", "concurrency").replace("409,616", "409,619"))
        self.assertEqual((result["summary"]["kv_cache_tokens"], result["summary"]["num_blocks"]), (409619, 25601))
        self.assertIn(MISMATCH, rules(result))

    def test_a_count_without_a_budget_proves_a_larger_card(self):
        result = read(without(UP, "Available", "concurrency", "loading").replace("409,616", "819,200"))
        self.assertEqual((result["summary"]["starts"], result["plan"]["accelerator"]), (True, "h200"))

    def test_logged_weights_outrank_ours_where_the_budget_is_estimated(self):
        text = without(UP, "Available", "cache size", "concurrency")
        budgets = [read(text.replace("14.99", gib))["summary"]["budget_bytes"] for gib in ("14.99", "4.99")]
        self.assertAlmostEqual((budgets[1] - budgets[0]) / 2**30, 10, delta=0.5)

    def test_only_a_rank_that_is_not_logged_can_be_poorer_and_only_a_little(self):
        text = LOGS["poorer-rank"]
        self.assertIn(MISMATCH, rules(read(text.replace("60.00 GiB", "119.14 GiB"))))
        self.assertIn(MISMATCH, rules(read(text.replace("60.00 GiB", "59.00 GiB"))))
        line = next(each for each in text.splitlines(keepends=True) if "Available" in each)
        self.assertIn(MISMATCH, rules(read(text.replace(line, line + line.replace("TP0", "TP1")))))

    def test_a_failure_after_the_start_is_told_apart(self):
        crash = LOGS["crash-while-serving"]
        for text, named in ((crash, "ran out of memory"), (LOGS["script-exception"], "'answer'")):
            result = read(text)
            self.assertTrue(result["verdict"]["headline"].startswith("Started, and then failed"))
            self.assertIn(named, finding(result, "failed-after-start")["message"])
        requests, death = crash.split("(EngineCore pid=9) ERROR", 1)
        bad_request = "".join(requests.splitlines(keepends=True)[-2:])
        self.assertNotIn("failed-after-start", rules(read(requests)))
        stopped = "INFO [launcher.py:1] [shutdown] API server: shutdown triggered\nERROR EngineDeadError: An issue.\n"
        self.assertNotIn("failed-after-start", rules(read(requests + stopped)))
        busy = read(requests + bad_request * 100 + "(EngineCore pid=9) ERROR" + death)
        self.assertIn("line 214 ", finding(busy, "failed-after-start")["message"])

    def test_a_server_that_fails_before_it_listens_did_not_start(self):
        end = "(APIServer pid=1) INFO Supported tasks: ['generate']\n"
        end += "(APIServer pid=1) Traceback (most recent call last):\n(APIServer pid=1) OSError: No chat template\n"
        script = "Starting vLLM server on port 8000\n"
        self.assertEqual(read(script + without(UP, "startup complete") + end)["summary"]["refusal"], "failed_in_log")

    def test_the_figures_choose_among_the_rules_of_an_untagged_build(self):
        # With no habit to go by the newest rules come first, but 25,601 blocks of 16 are no whole blocks of 64.
        lines = "LLM engine (v0.1.dev1) with config: model='m', max_seq_len=8192, device_config=cuda\n"
        lines += "Available KV cache memory: 50.00 GiB\nGPU KV cache size: 409,616 tokens\n"
        result = read(lines)
        self.assertEqual((result["summary"]["block_size"], result["summary"]["num_blocks"]), (16, 25601))
        self.assertNotIn(MISMATCH, rules(result))
        self.assertEqual(read(lines, "--engine", "vllm-0.36.0")["plan"]["engine"], "vllm-0.36.0")

    def test_a_forks_own_backend_or_format_is_named_and_left_out(self):
        for setting in ("'attention_backend': 'OUR_OWN_ATTN'", "'kv_cache_dtype': 'our_own'"):
            result = read(UP.replace("8192}", f"8192, {setting}}}"))
            self.assertEqual((result["summary"]["starts"], result["summary"]["num_blocks"]), (True, 25601))
            self.assertRegex(caveats(result), "attention.backend|kv.cache.dtype")

    def test_the_sizes_of_a_forks_own_format_are_estimates_and_without_a_count_there_is_no_answer(self):
        text = UP.replace("8192}", "8192, 'kv_cache_dtype': 'our_own'}")
        self.assertEqual([read(each)["summary"]["sizes_are_assumed"] for each in (UP, text)], [False, True])
        self.assertRegex(run("inspect", "-", *MODEL, input=text).stdout, r"^Starts: ~[\d.]+ GiB holds 50 requests")
        cut = without(text, "KV cache size", "Maximum concurrency")
        self.assert_fails(run("inspect", "-", *MODEL, input=cut), 2, "our_own", "--kv-cache-dtype")
        self.assertTrue(read(cut, "--kv-cache-dtype", "fp8")["summary"]["sizes_are_assumed"])

    def test_platforms_are_told_from_single_lines(self):
        warning = "WARNING [rocm.py:34] Failed to import from amdsmi with ModuleNotFoundError\n"
        total = "INFO [gpu_worker.py:1] Free memory on device (191.4/191.98 GiB) on startup. Desired\n"
        for line, card in ((warning, "NVIDIA"), ("INFO [rocm.py:9] Using Triton Attention backend.\n", "AMD")):
            self.assertIn(card, read(line + UP)["verdict"]["assumptions"])
        self.assertEqual(read(UP + total)["plan"]["accelerator"], "mi300x")
        for device, engine in (("TPU", "tpu-"), ("NPU", "ascend-")):
            result = read(
                f"{device} KV cache size: 81,920 tokens, Maximum concurrency for 8,192 tokens per request: 10.00x"
            )
            self.assertTrue(result["plan"]["engine"].startswith(engine))
            self.assertEqual(result["summary"]["kv_cache_tokens"], 81920)

    def test_a_pasted_error_reads_the_same_however_it_is_wrapped(self):
        message = LOGS["quoted-error"].split("\n\n> ")[1].replace("av\n> ", "av").replace("\n> ", " ")
        forms = [LOGS["quoted-error"], json.dumps(message), "\n".join(textwrap.wrap(message, 17))]
        forms.append("\r\n".join(f"│ {message[at : at + 31]} │" for at in range(0, len(message), 31)))
        for text in forms:
            with self.subTest(text):
                result = read(text)
                summary = result["summary"]
                self.assertEqual((summary["refusal"], summary["max_model_len"]), ("not_enough_memory", 131072))
                self.assertEqual((summary["needed_bytes"], summary["max_model_len_that_fits"]), (16 << 30, 40240))
                self.assertIn("--max-model-len 40240", result["findings"][0]["advice"])
                self.assertNotIn(MISMATCH, rules(result))

    def test_a_pasted_errors_numbers_stand_without_its_flags_or_its_model(self):
        text = LOGS["quoted-error"].replace("16.00", "8.00").replace("40240", "80448")  # Of two ranks.
        result = read(text)
        self.assertEqual(result["summary"]["needed_bytes"], 8 << 30)
        self.assertIn("--max-model-len 80448", result["findings"][0]["advice"])
        self.assertIn(MISMATCH, rules(result))
        self.assertIn("--max-model-len 80448", " ".join(run("advise", "-", *MODEL, input=text).stdout.split()))
        self.assertNotIn(MISMATCH, rules(read(text, "-tp", 2)))
        self.assert_fails(run("inspect", "-", input=text), 2, "--model PATH", "--max-model-len 80448")

    def test_too_few_state_blocks_tell_the_pool(self):
        words = ["--model", "sample:Qwen3-Next-80B-A3B", "-tp", 4]
        result = inspect("-", *words, input=LOGS["state-blocks"])
        self.assertEqual((result["summary"]["refusal"], result["summary"]["num_blocks"]), ("too_few_state_blocks", 300))
        self.assertIn("--max-num-seqs 300 or less", result["findings"][0]["advice"])

    def test_a_long_log_is_not_held(self):
        def limit_memory():
            if not HAS_SANITIZER:  # Its shadow memory takes terabytes of addresses.
                resource.setrlimit(resource.RLIMIT_AS, (160 << 20, 160 << 20))

        megabytes = 34 if HAS_SANITIZER else 170
        writer = f"import sys\nfor _ in range({megabytes}): sys.stdout.write(('.' * 999 + '\\n') * 1000)\nprint({UP!r})"
        with subprocess.Popen([sys.executable, "-c", writer], stdout=subprocess.PIPE) as log:
            result = inspect("-", *MODEL, stdin=log.stdout, preexec_fn=limit_memory)
        self.assertEqual(result["summary"]["num_blocks"], 25601)
        self.assertIn(f"(line {megabytes * 1000 + 6})", json.dumps(result["agreement"]))

    def test_a_long_log_may_be_utf_16(self):
        path = self.folder / "server.log"
        path.write_bytes((("\U0001f680" * 498 + ".\r\n") * 17500 + UP).encode("utf-16"))
        self.assertEqual(inspect(path, *MODEL)["summary"]["num_blocks"], 25601)


if __name__ == "__main__":
    unittest.main()
