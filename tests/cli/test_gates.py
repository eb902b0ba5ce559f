"""--fail-on, --min-requests and --max-loss."""

import json
import unittest

from program import ProgramTest, inspect, run

LLAMA = "sample:Llama-3.1-8B"
SEVEN = [LLAMA, "--max-model-len", 8192, "--kv-cache-memory-bytes", "8G"]  # 1 GiB a request, and the null block.


class Gates(ProgramTest):
    def assert_gate(self, words, *named):
        """It fails, still reports, and says why; or with nothing named, it passes in silence."""
        done = run(*words)
        self.assertEqual(done.returncode, int(bool(named)), done.stderr)
        self.assertTrue(done.stdout)
        self.assertEqual(bool(done.stderr), bool(named), done.stderr)
        for name in named:
            self.assertIn(name, done.stderr)

    def test_doubts_are_warnings(self):
        for words, rule in [
            ([LLAMA, "--num-gpu-blocks-override", 10, "--engine", "vllm-0.10.2"], "no-request-fits"),
            ([*SEVEN, "--request-len", 9000], "no-request-fits"),
            ([*SEVEN, "--worker-cls", "other.Worker"], "not-modelled"),
            ([*SEVEN, "--engine", "vllm-0.21.0"], "not-modelled"),
        ]:
            with self.subTest(words):
                self.assert_gate(["inspect", *words, "--fail-on", "warning"], rule)
                self.assert_gate(["inspect", *words, "--fail-on", "error"])
        self.assert_gate(["inspect", *SEVEN, "--fail-on", "warning"])

    def test_no_size_of_card_is_too_close_to_call_and_passes(self):
        close = 0
        for tenths in range(240, 280, 3):
            done = run("inspect", *SEVEN, "--device-gib", tenths / 10, "--fail-on", "warning")
            close += done.stdout.startswith("Too close")
            self.assertEqual(done.returncode, int(not done.stdout.startswith("Starts:")))
            self.assertEqual("too-close-to-call" in done.stderr, done.stdout.startswith("Too close"))
        self.assertGreater(close, 0)

    def test_an_error_is_named(self):
        self.assert_gate(["inspect", "sample:ascend-pr3404", "--fail-on", "error"], "block-collision")

    def test_min_requests(self):
        for command in ("inspect", "advise", "transfer"):
            self.assert_gate([command, *SEVEN, "--min-requests", 7])
            self.assert_gate([command, *SEVEN, "--min-requests", 8], "--min-requests 8", "holds 7")
        self.assert_gate(["inspect", *SEVEN, "-dp", 2, "--min-requests", 14])
        self.assert_gate(["inspect", *SEVEN, "--device-gib", 12, "--min-requests", 1], "does not start")
        self.assert_gate(["inspect", *SEVEN, "--request-len", 9000, "--min-requests", 1], "rejects")
        self.assert_gate(["inspect", "sample:snapshot", "--min-requests", 1], "does not tell")

    def test_requests_that_fit_and_may_not_run_are_a_warning(self):
        words = ["inspect", *SEVEN, "--max-num-seqs", 4, "--min-requests", 7]
        self.assert_gate(words)
        self.assert_gate([*words, "--fail-on", "warning"], "--max-num-seqs lets 4")

    def test_max_loss(self):
        halved = ["compare", *SEVEN, "--before", "--kv-cache-dtype fp8", "--max-loss"]
        self.assert_gate([*halved, 53], "from 15 to 7", "53.3%")
        self.assert_gate([*halved, "54%"])
        self.assert_gate(["compare", *SEVEN, "--after", "--kv-cache-dtype fp8", "--max-loss", 0])
        self.assert_gate(["compare", *SEVEN, "--after", "-tp 3", "--max-loss", 90], "no longer starts")

    def test_a_baseline_that_records_no_scheduler_hides_no_loss(self):
        line = ["sample:sliding-window", "--request-len", 4096, "--kv-cache-memory-bytes"]
        baseline = inspect(*line, "8G")
        del baseline["pool"]["scheduling"]
        old, new = self.folder / "old.json", self.folder / "new.json"
        old.write_text(json.dumps(baseline))
        for budget, reasons in ("8G", []), ("6G", ["--max-loss 10"]):
            new.write_text(json.dumps(inspect(*line, budget)))
            self.assert_gate(["compare", old, new, "--max-loss", 10], *reasons)
            self.assertEqual("holds as many requests" in run("compare", old, new).stdout, not reasons)

    def test_a_shorter_context_hides_no_loss(self):
        self.assert_gate(["compare", *SEVEN, "--after", "--max-model-len 1024", "--max-loss", 10], "from 7 to 0")

    def test_a_comparison_fails_on_a_new_caveat_alone(self):
        words = ["compare", *SEVEN, "--worker-cls", "other.Worker", "--fail-on", "warning", "--after"]
        self.assert_gate([*words, "--block-size 32"])
        self.assert_gate([*words, "--model-impl transformers"], "not-modelled")

    def test_bad_values(self):
        self.assert_fails(run("inspect", *SEVEN, "--max-loss", 5), 2, "compare")
        for words in (["--min-requests", 0], ["--min-requests", "many"], ["--max-loss", 101], ["--max-loss", "x"]):
            self.assert_fails(run("compare", *SEVEN, "--after", "-tp 2", *words), 2, words[0])


if __name__ == "__main__":
    unittest.main()
