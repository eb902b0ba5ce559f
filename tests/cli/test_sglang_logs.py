"""SGLang's start-up logs.

The engine printed those in tests/source/sglang-logs under the oracle, with free memory filled in to suit its budget.
Most are shortened by their unset arguments. Only older-eagle and the excerpts here are made up, by arithmetic.
"""

import json
import re
import sys
import unittest

from program import GIB, ROOT, ProgramTest, caveats, compare, disagreeing, inspect, notes, output, rules, run

sys.path.append(str(ROOT / "tests"))

from oracles.cases import GOLDENS, write_models  # noqa: E402

LOGS = {path.stem: path.read_text() for path in (ROOT / "tests/source/sglang-logs").iterdir()}

# What the engine was given: its budget in GiB, and its flags.
STARTS = {
    "state": (20, "--tp-size 2"),
    "window-0.5.23": (20, ""),
    "mtp": (
        30,
        "--tp-size 2 --speculative-algorithm EAGLE --speculative-num-steps 3 --speculative-eagle-topk 1 "
        "--speculative-num-draft-tokens 4",
    ),
    "attention-dp": (30, "--tp-size 4 --attn-dp-size 4 --max-running-requests 64"),
    "pipeline": (20, "--pp-size 3"),
    "no-radix-cache": (20, "--disable-radix-cache --max-running-requests 32"),
    "deepseek-v4": (20, "--tp-size 4"),
    "unified": (20, "--enable-unified-memory --attention-backend triton"),
}
FAILURES = {"no-state-slots": "state_pool_too_small", "no-memory": "not_enough_memory"}

LLAMA = ["--model", "Llama-3.1-8B"]
TRACEBACK = "Scheduler hit an exception: Traceback (most recent call last):\n"
CONSTRUCTOR = TRACEBACK + "    scheduler = Scheduler(\n"
LOOP = TRACEBACK + '  File "/sglang/srt/managers/scheduler.py", line 9, in event_loop_overlap\n'
NO_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n"


def kv_line(tokens, token_bytes=128 * 1024, prefix=""):
    """On one rank, a token of Llama 3.1 8B takes 128 KiB."""
    half = f"{tokens * token_bytes / 2 / GIB:.2f} GB"
    return f"{prefix}KV Cache is allocated. dtype: torch.bfloat16, #tokens: {tokens}, K size: {half}, V size: {half}\n"


def before(text, words):
    return text[: text.rindex("\n", 0, text.index(words)) + 1]


def without_arguments(text):
    return re.sub(r".*server_args=.*\n", "", text)


def counts(result):
    return result["summary"]["kv_cache_tokens"], result["summary"]["max_running_requests"]


def logged_counts(text):
    return tuple(map(int, re.search(r"max_total_num_tokens=(\d+),.* max_running_requests=(\d+)", text).groups()))


class Logs(ProgramTest):
    def setUp(self):
        super().setUp()
        write_models(GOLDENS / "models.json", self.folder)

    def read(self, text, *words):
        return inspect("-", *words, input=text, cwd=self.folder)

    def run_on(self, text, *words, command="inspect"):
        return run(command, "-", *words, input=text, cwd=self.folder)

    def assert_agrees(self, result):
        self.assertEqual(disagreeing(result), [])
        self.assertEqual(rules(result) & {"prediction-mismatch", "does-not-start"}, set())
        self.assertFalse(result["summary"]["budget_is_estimate"])

    def test_each_start_gives_the_pools_of_the_flags_that_the_engine_was_given(self):
        self.assertEqual(LOGS.keys(), {*STARTS, *FAILURES, "older-eagle"})
        for name, (gib, flags) in STARTS.items():
            with self.subTest(name):
                result = self.read(LOGS[name])
                engine = "sglang-0.5.23" if "0.5.23" in name else "sglang-1.0.1"
                self.assert_agrees(result)
                self.assertEqual((result["plan"]["engine"], counts(result)), (engine, logged_counts(LOGS[name])))
                self.assertEqual(result["verdict"]["caveats"], [])
                self.assertLessEqual(
                    set(result["scenario"]["flags"]) - {"--enable-page-major-kv-layout"}, set(flags.split())
                )
                self.assertNotIn("SECRET", json.dumps(result))
                words = ["--engine", engine, *flags.split(), "--kv-cache-memory-bytes", gib * GIB]
                clean = inspect(result["scenario"]["model"], *words, cwd=self.folder)
                self.assertEqual((result["groups"], result["views"]), (clean["groups"], clean["views"]))

    def test_the_counts_outrank_the_budget_that_free_memory_implies(self):
        text = LOGS["state"].replace("avail mem=78.61", "avail mem=78.95")
        result = self.read(text)
        self.assert_agrees(result)
        self.assertEqual(counts(result), logged_counts(text))
        self.assertIn("imply 19.92 GiB", notes(result))

    def test_counts_that_no_budget_gives_still_stand(self):
        # Before 0.5.16 a request took three state slots, not five.
        result = self.read(LOGS["state"].replace("max_running_requests=26", "max_running_requests=43"))
        self.assert_agrees(result)
        self.assertEqual(counts(result), (344441, 43))
        short = self.read(LOGS["state"].replace("requests=26", "requests=43"), "--request-len", 100)
        self.assertEqual(short["summary"]["requests_that_fit"], 130 // 3)
        self.assertIn("43 running requests are shown, though the rules of sglang-1.0.1 give 26", notes(result))

    def test_another_models_sizes_are_a_mismatch(self):
        result = self.read(LOGS["older-eagle"], "--model", "Llama-3.2-1B")
        self.assertEqual((counts(result)[0], result["summary"]["starts"]), (897843, True))
        self.assertIn("prediction-mismatch", rules(result))
        # Its tokens would take 219 GiB of a card that had 78 free.
        self.assert_fails(self.run_on(LOGS["older-eagle"], "--model", "Llama-2-7b-hf"), 2, "too much for the")

    def test_an_older_release_gets_the_nearest_rules_and_says_so(self):
        result = self.read(LOGS["older-eagle"])
        self.assert_agrees(result)
        self.assertEqual((result["plan"]["engine"], counts(result)), ("sglang-0.5.23", (897843, 49)))
        self.assertEqual(["release before sglang-0.5.23" in each for each in result["verdict"]["caveats"]], [True])
        self.assertIn("release before", notes(self.read(LOGS["older-eagle"], "--engine", "sglang")))
        self.assertNotIn("SECRET", json.dumps(result))
        named = self.read(LOGS["older-eagle"], "--engine", "sglang-0.5.3")
        self.assertEqual(counts(named), counts(result))
        self.assertIn("SGLang 0.5.3 is unverified", notes(named))

    def test_a_draft_that_is_not_found_is_left_out_or_given_beside_the_log(self):
        found = self.read(LOGS["older-eagle"])
        text = LOGS["older-eagle"].replace("drafts/EAGLE3-Llama-8B", "/models/eagle")
        lacking = self.read(text)
        self.assert_agrees(lacking)
        self.assertEqual(counts(lacking), counts(found))
        self.assertIn("--speculative-draft-model-path", caveats(lacking))
        # One layer of 4 heads, for 49 requests of 2,048 tokens.
        self.assertEqual(found["ledger"]["kv"] - lacking["ledger"]["kv"], 49 * 2048 * 4 * 256 * 2)
        given = self.read(text, "--speculative-draft-model-path", "drafts/EAGLE3-Llama-8B")
        self.assertEqual((given["summary"], given["agreement"]), (found["summary"], found["agreement"]))
        self.assertIn("loads a draft", notes(self.read(without_arguments(text), *LLAMA)))

    def test_a_changed_flag_turns_the_measurement_into_an_estimate(self):
        for words in ("--tp 4", "--mem-fraction-static 0.7", "--accelerator l40s"):
            result = self.read(LOGS["state"], *words.split())
            self.assertEqual((result["summary"]["budget_is_estimate"], result["agreement"]), (True, None), words)
        # This one only divides the same budget anew: 1 / (1 + 1) of it goes to slots of 76,972,032 bytes.
        result = self.read(LOGS["state"], "--mamba-full-memory-ratio", 1)
        self.assertEqual(counts(result)[1], ((20 * GIB - 100 * 2**20) // 2 // 76972032 - 1) // 5)
        self.assertEqual(result["agreement"]["checks"], [])

    def test_the_engines_own_refusals(self):
        for name, refusal in FAILURES.items():
            summary = self.read(LOGS[name])["summary"]
            self.assertEqual((summary["starts"], summary["refusal"]), (False, refusal))

    def test_a_crash_is_explained_by_how_far_the_start_got(self):
        text = LOGS["state"]
        table = CONSTRUCTOR + "    self.req_to_token = torch.zeros(\n" + NO_MEMORY
        warm_up = LOOP + NO_MEMORY + "Initialization failed. warmup error: Traceback (most recent call last):\n"
        for cut, crash, refusal, named in (
            ("Load weight end", CONSTRUCTOR + NO_MEMORY, "out_of_memory", "loaded the weights"),
            ("Mamba Cache", table, "out_of_memory", "request table"),
            ("max_total_num_tokens=", CONSTRUCTOR + NO_MEMORY, "out_of_memory", "CUDA graphs"),
            ("fired up", warm_up, "out_of_memory", "warmed up"),
            ("fired up", CONSTRUCTOR + "RuntimeError: NCCL error\n", "failed_in_log", "NCCL error"),
        ):
            with self.subTest(named):
                result = self.read(before(text, cut) + crash)
                self.assertEqual(result["summary"]["refusal"], refusal)
                self.assertIn(named, json.dumps(result["findings"][0]))
        self.assertEqual(self.read(table, "--model", "Llama-4-Scout-17B-16E")["summary"]["refusal"], "out_of_memory")

    def test_what_goes_wrong_after_the_start_is_no_failed_start(self):
        client = "Traceback (most recent call last):\nNameError: name 'start' is not defined\n"
        for text in (LOGS["state"], before(LOGS["state"], "fired up")):
            for crash in (LOOP + NO_MEMORY, NO_MEMORY, client):
                result = self.read(text + crash)
                self.assert_agrees(result)
                self.assertTrue(result["summary"]["starts"])
        self.assertIn("while serving", notes(self.read(LOGS["state"] + LOOP + NO_MEMORY)))
        self.assertIn("ends before", notes(self.read(before(LOGS["state"], "max_total_num_tokens="))))

    def test_a_run_that_came_up_is_not_refused_by_our_rules(self):
        text = LOGS["older-eagle"].replace("context_length=2048", "context_length=200000")
        result = self.read(text.replace("context_len=2048", "context_len=200000"))
        self.assert_agrees(result)
        self.assertEqual(result["summary"]["max_model_len"], 200000)
        self.assert_fails(self.run_on(LOGS["older-eagle"], "--model", "bloom-7b1"), 2, "made its pools")

    def test_an_excerpt_is_completed_by_its_prefixes_its_sizes_and_the_flags_beside_it(self):
        for name in ("state", "pipeline"):
            result = self.read(without_arguments(LOGS[name]).replace("TP0", "TP1"), "--model", "Qwen3.5-27B")
            self.assert_agrees(result)
            self.assertEqual(counts(result), logged_counts(LOGS[name]))
        quarter = kv_line(100001, 32 * 1024)
        guessed, given = self.read(quarter, *LLAMA), self.read(quarter, *LLAMA, "--tp", 4)
        for result in (guessed, given):
            self.assert_agrees(result)
            self.assertEqual((counts(result)[0], result["plan"]["tensor_parallel"]), (100001, 4))
        self.assertEqual(["--tp-size 4 is assumed" in notes(each) for each in (guessed, given)], [True, False])
        # A prefix without a rank rules that out.
        alone = self.read(kv_line(100001, 32 * 1024, "[2026-01-01 10:00:00] "), *LLAMA)
        self.assertIn("prediction-mismatch", rules(alone))
        # Earlier releases did not print the dtype.
        older = kv_line(100001, 64 * 1024, "[2025-01-01 10:00:00] ").replace("dtype: torch.bfloat16, ", "")
        self.assertIn("--kv-cache-dtype fp8_e4m3 is assumed", notes(self.read(older, *LLAMA)))

    def test_words_that_go_against_an_excerpt_ask_about_another_run(self):
        text = kv_line(100001, prefix="[2026-01-01 10:00:00] ")
        halved = self.read(text, *LLAMA, "--kv-cache-dtype", "fp8_e4m3")
        self.assertEqual((counts(halved)[0], halved["agreement"]["checks"]), (200002, []))
        self.assertIn("from the log", halved["verdict"]["assumptions"])
        self.assertTrue(self.read(text, *LLAMA, "--tp", 2)["summary"]["budget_is_estimate"])
        self.assertEqual(counts(self.read(text, *LLAMA, "--available-gib", 5))[0], 5 * GIB // (128 * 1024))
        compared = compare("-", *LLAMA, "--after", "--mem-fraction-static 0.5", input=text, cwd=self.folder)
        self.assertEqual(
            [compared[side]["summary"]["budget_is_estimate"] for side in ("before", "after")], [False, True]
        )

    def test_the_card_is_one_on_which_the_counts_can_stand(self):
        begin = "Load weight begin. avail mem={} GB\n".format
        # SGLang does not run on the V100, and a B200's pages would hold 64 tokens.
        for text, tokens in ((begin(31.49), 50001), (begin(177), 1000001), ("", 1200001)):
            result = self.read(text + kv_line(tokens), *LLAMA)
            self.assert_agrees(result)
            self.assertEqual(counts(result)[0], tokens)
            self.assertNotIn("refuse", notes(result))
        # One rank of this model would not fit, but the excerpt does not say that there is only one.
        result = self.read(begin(139), "--model", "DeepSeek-V3")
        self.assertEqual(result["plan"]["accelerator"], "h200")

    def test_the_last_of_several_starts_is_read(self):
        self.assertEqual(counts(self.read(LOGS["no-memory"] + LOGS["state"])), logged_counts(LOGS["state"]))
        first, second = (
            before(without_arguments(LOGS[name]), "max_total_num") for name in ("no-radix-cache", "window-0.5.23")
        )
        result = self.read(first + second, "--model", "gpt-oss-20b")
        self.assert_agrees(result)
        self.assertEqual(counts(result)[0], logged_counts(LOGS["window-0.5.23"])[0])
        self.assertIn("several starts", notes(result))
        arguments = re.search(r".*server_args=.*\n", LOGS["state"])[0]
        self.assertNotIn("2 starts", notes(self.read(arguments + LOGS["state"][LOGS["state"].index(arguments) :])))

    def test_what_collectors_add_is_passed_over(self):
        lines = LOGS["pipeline"].splitlines()
        expected = self.read(LOGS["pipeline"])["agreement"]
        for wrap in (
            "sglang-1  | {}".format,
            "[pod/sglang-0/server] 2026-09-22T06:49:56.336833841Z {}".format,
            "\x1b[36m(SGLangEngine pid=77)\x1b[0m {}\r".format,
            lambda line: json.dumps({"log": line + "\n", "stream": "stderr"}),
        ):
            self.assertEqual(self.read("".join(wrap(line) + "\n" for line in lines))["agreement"], expected)

    def test_a_number_that_a_terminal_has_wrapped_is_not_read_in_part(self):
        result = self.read(LOGS["state"].replace("max_running_requests=26", "max_running_requests=2\n6"))
        self.assertEqual(counts(result), (344441, 26))

    def test_other_vendors_cards_are_refused_by_name(self):
        text = LOGS["state"]
        self.assert_fails(self.run_on(text.replace("'device': 'cuda'", "'device': 'npu'")), 2, "Ascend")
        self.assert_fails(self.run_on(text + "Failed to import amdsmi with ImportError()\n"), 2, "ROCm")

    def test_rocm_is_told_by_any_sign(self):
        text = LOGS["state"]
        splits = text.replace("num_kv_splits': 8", "num_kv_splits': 16")
        begin = "Load weight begin. avail mem={} GB\n"
        for log in (
            splits.replace("'sampling_backend': 'flashinfer'", "'sampling_backend': 'pytorch'"),
            text + "[AR] Using AiterCustomAllreduce (AMD default)\n",
            text + "Using MoE kernel config from /configs/E=256,N=256,device_name=AMD_Instinct_MI300X.json.\n",
            "Attention backend not specified. Use aiter backend by default.\n" + kv_line(100001),
            kv_line(100001).replace("bfloat16", "float8_e4m3fnuz"),
            begin.format(191.12) + kv_line(100001),
        ):
            self.assert_fails(self.run_on(log, *LLAMA), 2, "ROCm")
        self.assertEqual(counts(self.read(splits)), logged_counts(text))
        for free in (78.5, 139.1, 177.2, 183.4, 266.5):
            self.assertEqual(counts(self.read(begin.format(free) + kv_line(100001), *LLAMA))[0], 100001)

    def test_the_engine_chooses_between_two_logs_in_one_text(self):
        text = (ROOT / "samples/sources/start-up.log").read_text() + kv_line(100001)
        self.assertEqual(counts(self.read(text, *LLAMA))[0], 40240)
        self.assertEqual(counts(self.read(text, *LLAMA, "--engine", "sglang"))[0], 100001)

    def test_it_is_saved_advised_on_and_compared(self):
        text = LOGS["state"].replace("max_running_requests=26", "max_running_requests=43")
        (self.folder / "sglang.log").write_text(text)
        output("inspect", "sglang.log", "-o", "saved.json", cwd=self.folder)
        saved = json.loads((self.folder / "saved.json").read_text())
        self.assertEqual(inspect(self.folder / "saved.json"), saved)
        again = inspect(self.folder / "saved.json", "--request-len", 100)
        self.assertEqual((counts(again), again["agreement"]), ((344441, 43), saved["agreement"]))

        advice = self.run_on(LOGS["state"], "--request-len", 4096, command="advise")
        self.assertIn("--mamba-full-memory-ratio", advice.stdout)
        compared = compare("sglang.log", "--after", "--kv-cache-dtype fp8_e4m3", cwd=self.folder)
        self.assertEqual(counts(compared["before"]), (344441, 43))
        self.assertAlmostEqual(counts(compared["after"])[0], 2 * 344441, delta=2)


if __name__ == "__main__":
    unittest.main()
