"""The card, the account of its memory, and whom a measured budget belongs to."""

import json
import re
import shlex
import unittest

from program import GIB, ROOT, ProgramTest, compare, inspect, json_of, listed, output, rules, run

LLAMA = "sample:Llama-3.1-8B"  # 8.03 billion parameters: 14.96 GiB. A token takes 128 KiB.
SHORT = ["--max-model-len", 8192]
OLD = ["--engine", "vllm-0.24.0"]
LOG = (
    "INFO [utils.py:253] non-default args: {{'model': 'acme/llama', 'max_model_len': 8192{flags}}}\n"
    "INFO [core.py:100] Initializing a V1 LLM engine (v{release}) with config: model='acme/llama', device_config=cuda\n"
    "INFO [gpu_model_runner.py:3659] Model loading took {weights} GiB memory and 5.0 seconds\n"
    "INFO [gpu_worker.py:375] Available KV cache memory: {budget} GiB\n"
    "{more}\n"
    "INFO:     Application startup complete.\n"
)


def logged(*words, release="0.24.0", weights=14.99, budget=10, flags="", more=""):
    text = LOG.format(release=release, weights=weights, budget=budget, flags=flags, more=more)
    return inspect("-", "--model", LLAMA, *words, input=text)


def gib(result, key="budget_bytes"):
    return result["summary"][key] / GIB


class Account(ProgramTest):
    def test_weights_that_exceed_the_card_with_every_kind_of_budget(self):
        for budget in [
            ["--kv-cache-memory-bytes", "2G"],
            ["--available-gib", 2],
            ["--num-gpu-blocks-override", 600],
            [],
        ]:
            with self.subTest(budget):
                result = inspect(LLAMA, *SHORT, *OLD, "--accelerator", "rtx-4080", "--device-gib", 12, *budget)
                self.assertEqual(result["summary"]["refusal"], "device_too_small")
                self.assertEqual(result["summary"]["outlook"], "does_not_start")
                self.assertIsNone(result["pool"]["refusal"])
                self.assertIn("does-not-start", rules(result, "error"))

    def test_a_refused_layout_keeps_its_figures(self):
        result = inspect(LLAMA, *SHORT, *OLD, "--accelerator", "rtx-4090", "--kv-cache-memory-bytes", "20G")
        self.assertEqual((result["summary"]["refusal"], result["summary"]["num_blocks"]), ("device_too_small", 10240))
        self.assertEqual(gib(result, "allocated_bytes"), 20)

    def test_the_cards_and_the_split_that_it_names_do_start(self):
        words = ["sample:gemma-3-27b-it", *SHORT, "--accelerator", "rtx-4090", "--kv-cache-memory-bytes", "8G"]
        ways = re.findall(r"\((-[^)]*)\)", inspect(*words)["refusal"]["message"])
        self.assertEqual([way.split()[0] for way in ways], ["--accelerator", "-tp"])
        for way in ways:
            self.assertEqual(inspect(*words, *way.split())["summary"]["outlook"], "starts")

    def test_the_engines_own_refusal_comes_first(self):
        result = inspect(LLAMA, "--accelerator", "t4", "--dtype", "bfloat16", "--kv-cache-memory-bytes", "20G")
        self.assertEqual(result["summary"]["refusal"], "dtype_unsupported")

    def test_between_the_ends_of_the_estimate_it_is_too_close_to_call(self):
        words = [LLAMA, *SHORT, "--accelerator", "l40s", "--kv-cache-memory-bytes"]
        free = inspect(*words, "8G")["plan"]["device"]["free_bytes"]
        outlooks = [
            inspect(*words, 8 * GIB + int(spare))["summary"]["outlook"]
            for spare in (free["least"] - 2**25, free["likely"], free["most"] + 2**25)
        ]
        self.assertEqual(outlooks, ["starts", "too_close_to_call", "does_not_start"])

    def test_duplicates_start_while_the_card_holds_them(self):
        # 37 GiB of weights and four copies of the cache, in 61 GiB.
        for size, refusal in [("4G", None), ("8G", "out_of_memory"), ("30G", "device_too_small")]:
            with self.subTest(size):
                result = inspect("sample:ascend-pr3007", "--kv-cache-memory-bytes", size)
                self.assertEqual(result["summary"]["refusal"], refusal)

    def test_the_driver_takes_its_share_of_full_utilisation(self):
        result = inspect(LLAMA, *SHORT, *OLD, "--gpu-memory-utilization", 1)
        self.assertEqual(result["summary"]["refusal"], "out_of_memory")
        self.assertIn("--gpu-memory-utilization", result["refusal"]["message"])

    def test_the_sampler_warms_up_beside_graphs_that_the_budget_leaves_out(self):
        # Of 79.18 GiB, 0.97 leaves 2.4. The context takes 0.5, graphs 0.8, and 2.3 copies of 1,024 logits 1.1.
        line = [LLAMA, *SHORT, "--engine", "vllm-0.19.1", "--gpu-memory-utilization", 0.97]
        for flags, outlook in ([], "too_close_to_call"), (["--max-num-seqs", 64], "starts"):
            self.assertEqual(inspect(*line, *flags)["summary"]["outlook"], outlook)
        self.assertIn("the warm-up take beyond the budget", " ".join(inspect(*line)["verdict"]["details"]))

    def test_a_log_with_no_budget_cannot_vouch_for_weights_that_exceed_the_card(self):
        lines = LOG.format(release="0.24.0", weights=0, budget=0, flags="", more="").splitlines()
        text = "\n".join(line for line in lines if "GiB" not in line)
        summary = inspect("-", "--model", LLAMA, "--device-gib", 8, input=text)["summary"]
        self.assertEqual((summary["outlook"], summary["refusal"]), ("does_not_start", "device_too_small"))

    def test_only_the_samples_about_running_out_fail_to_start(self):
        outlooks = {name: inspect("sample:" + name)["summary"]["outlook"] for name in listed("samples")}
        failing = {name for name, outlook in outlooks.items() if outlook not in ("starts", None)}
        self.assertEqual(failing, {"ascend-pr3007", "sglang-request-table"})


class Card(ProgramTest):
    def test_any_size(self):
        small, large = (inspect(LLAMA, *SHORT, *OLD, "--accelerator", "l4", "--device-gib", size) for size in (30, 40))
        self.assertEqual(large["plan"]["device"]["total_bytes"], 40 * GIB)
        self.assertAlmostEqual(gib(large) - gib(small), 0.92 * 10, places=3)

    def test_the_size_sets_the_default_batch(self):
        for words, tokens in [
            (["--device-gib", 69], 2048),
            (["--device-gib", 70], 8192),
            (["--accelerator", "a100"], 2048),
            (["--accelerator", "dgx-spark", "--engine", "vllm-0.27.1"], 2048),
            (["--accelerator", "dgx-spark", "--engine", "vllm-0.35.0"], 2048),
        ]:
            self.assertEqual(inspect(LLAMA, *words)["plan"]["max_num_batched_tokens"], tokens)

    def test_a_size_for_each_stage(self):
        result = inspect(LLAMA, *SHORT, "-pp", 2, "--device-gib", "48,9", "--kv-cache-memory-bytes", "4G")
        self.assertEqual([stage["account"]["total_bytes"] / GIB for stage in result["plan"]["stages"]], [48, 9])
        self.assertEqual(result["summary"]["refusal"], "device_too_small")
        self.assertIn("on rank 1", result["refusal"]["message"])

    def test_bad_sizes(self):
        for value in ["0", "-4", "nan", "24GB", "", "1e9"]:
            self.assert_fails(run("inspect", LLAMA, f"--device-gib={value}"), 2, "--device-gib")
        self.assert_fails(run("inspect", LLAMA, "--device-gib", "15,6"), 2, "2 values for 1 pipeline stage")

    def test_a_size_does_not_follow_to_another_card(self):
        saved = self.folder / "saved.json"
        output("inspect", LLAMA, "--device-gib", 12, "-o", saved)
        self.assertEqual(inspect(saved, *SHORT)["plan"]["device"]["total_bytes"], 12 * GIB)
        self.assertEqual(inspect(saved, "--accelerator", "h200")["plan"]["device"]["total_bytes"] // GIB, 139)

    def test_a_measurement_proves_a_larger_card(self):
        for budget, card in [(55, "h100"), (100, "h200"), (200, "b300")]:
            result = inspect(LLAMA, *OLD, "--available-gib", budget)
            self.assertEqual((result["plan"]["accelerator"], result["summary"]["starts"]), (card, True))
            self.assertEqual("could not have left" in json.dumps(result["plan"]["notes"]), card != "h100")
        beyond_all = inspect(LLAMA, *OLD, "--available-gib", 500)
        self.assertTrue(beyond_all["summary"]["starts"])
        self.assertGreater(beyond_all["plan"]["device"]["total_bytes"], (500 + 15) / 0.92 * GIB)

    def test_a_logged_total_is_the_size_of_the_card(self):
        total = (
            "INFO [gpu_worker.py:1] Free memory on device (35.2/35.5 GiB) on startup. Desired GPU memory utilization"
        )
        result = logged("--gpu-memory-utilization", 0.82, more=total + " is (0.92, 32.66 GiB).", budget=16)
        self.assertEqual(result["plan"]["device"]["total_bytes"], 35.5 * GIB)
        self.assertAlmostEqual(gib(result), 16 - 3.55, places=1)

    def test_a_log_outranks_our_count_of_the_weights(self):
        result = logged(weights=5.4, budget=14)  # A quantised checkpoint on 24 GB, opened with the plain config.
        self.assertEqual(result["summary"]["outlook"], "starts")
        self.assertLess(result["plan"]["device"]["total_bytes"], 25 * GIB)

    def test_a_card_that_cannot_be_the_logs_is_asked_about(self):
        result = logged("--accelerator", "rtx-4090", budget=56)
        self.assertTrue(result["summary"]["budget_is_estimate"])
        self.assertAlmostEqual(gib(result), 56 - 0.92 * (79.18 - 23.52), delta=2)

    def test_advice_on_a_capture_stays_on_its_card(self):
        capture = json.loads((ROOT / "samples/recordings/capture.json").read_text())
        for rank in capture.get("results", [capture]):
            rank["launch"] |= {"device": "NVIDIA GeForce RTX 3060", "device_bytes": 12 * GIB}
        advice = json_of("advise", "-", input=json.dumps(capture))
        budgets = [each["summary"]["budget_bytes"] for each in advice["advice"] + advice["layouts"]]
        self.assertLess(max(budgets), 12 * GIB)


class MeasuredBudget(ProgramTest):
    def test_a_saved_one_stays_exact_only_while_the_engine_would_not_profile_again(self):
        saved = self.folder / "saved.json"
        output("inspect", LLAMA, *SHORT, *OLD, "--available-gib", 55, "-o", saved)
        for words, is_estimate in [
            (["--kv-cache-dtype", "fp8"], False),
            (["--request-len", 100], False),
            (["-tp", 2], True),
            (["--accelerator", "h200"], True),
            (["--device-gib", 90], True),
            (["--engine", "vllm-0.19.1"], True),
            (["--hf-overrides", '{"num_hidden_layers": 16}'], True),
            (["-tp", 2, "--available-gib", 60], False),
        ]:
            with self.subTest(words):
                self.assertEqual(inspect(saved, *words)["summary"]["budget_is_estimate"], is_estimate)

    def test_one_for_both_sides_of_a_comparison_belongs_to_the_first(self):
        def after(*words):
            return compare(*words, *SHORT, *OLD, "--available-gib", 50)["after"]

        self.assertFalse(after(LLAMA, "--after", "--kv-cache-dtype fp8")["summary"]["budget_is_estimate"])
        self.assertAlmostEqual(gib(after(LLAMA, "--after", "-tp 2")), 50 + 14.96 / 2, delta=2.5)
        self.assertEqual(after(LLAMA, "sample:gemma-3-27b-it")["scenario"]["available_gib"], [])

    def test_an_extensible_cache_keeps_less_than_it_logs(self):
        words = [LLAMA, *SHORT, "--engine", "vllm-0.35.0", "--available-gib", 58]
        kept, fixed = inspect(*words), inspect(*words, "--no-enable-extensible-kv-cache", "--accelerator", "h200")
        self.assertTrue(kept["summary"]["budget_is_estimate"])
        self.assertLess(gib(kept), 58)
        self.assertEqual((fixed["summary"]["budget_is_estimate"], gib(fixed)), (False, 58))

    def test_its_logged_count_is_what_it_kept(self):
        count = "INFO [kv_cache_utils.py:1] GPU KV cache size: 458,752 tokens"
        result = logged(release="0.35.0", budget=58, more=count)
        self.assertEqual(
            (result["summary"]["budget_is_estimate"], result["summary"]["kv_cache_tokens"]), (False, 458752)
        )
        self.assertNotIn("prediction-mismatch", rules(result))
        self.assertEqual(inspect(*shlex.split(result["command"])[2:])["summary"], result["summary"])
        self.assertTrue(logged(release="0.35.0", budget=58)["summary"]["budget_is_estimate"])

    def test_every_stages_budget_lies_in_its_own_range(self):
        for rank in range(3):
            summary = inspect(LLAMA, "-pp", 3, "VLLM_PP_LAYER_PARTITION=2,24,6", "--rank", rank)["summary"]
            low, high = (summary["estimate_range"][end]["budget_bytes"] for end in ("low", "high"))
            self.assertTrue(low < summary["budget_bytes"] < high, (rank, low, summary["budget_bytes"], high))


class Headline(ProgramTest):
    def test_it_gives_the_total_and_the_schedulers_cap(self):
        # 8 GiB hold 7 requests of 1 GiB beside the null block.
        result = inspect(LLAMA, *SHORT, "--kv-cache-memory-bytes", "8G", "-dp", 3, "--max-num-seqs", 4)
        self.assertEqual(result["summary"]["requests_that_fit"], 7)
        self.assertIn("3 engines, 21 in all, but --max-num-seqs lets 4 run", result["verdict"]["headline"])

    def test_it_says_that_longer_requests_are_rejected(self):
        result = inspect(LLAMA, *SHORT, "--request-len", 9000)
        self.assertIn("rejects requests of 9,000 tokens", result["verdict"]["headline"])
        self.assertIn("no-request-fits", rules(result, "warning"))


if __name__ == "__main__":
    unittest.main()
