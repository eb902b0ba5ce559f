"""One page on a finding: its claim, its picture, a cure that is planned again, and commands that run."""

import html
import re
import shlex
import unittest

from program import ProgramTest, connector, inspect, json_of, output, rules

SAMPLES = json_of("samples")
NIXL = connector()
QWEN = ["sample:Qwen3-Next-80B-A3B", "-tp", 4, "--max-model-len", 8192, "--kv-cache-memory-bytes", "8G"]
LLAMA = ["sample:Llama-3.1-8B", "--max-model-len", 4096, "--kv-cache-memory-bytes", "2G"]


def drawn(*words):
    """The words of a picture, in the order in which they are drawn."""
    return " ".join(html.unescape(text) for text in re.findall(r">([^<>]+)</text>", output(*words, "--format", "svg")))


def page(*words):
    return " ".join(output(*words).split())


def commands_of(*words):
    text = output(*words).split("Reproduce", 1)[1].replace("\\\n", " ")
    return [shlex.split(line) for line in text.splitlines() if "kvatlas " in line and not line.startswith("#")]


def result_of(command):
    at = command.index("kvatlas")
    return json_of(*command[at + 1 :], *command[:at])


class Cures(ProgramTest):
    def test_the_command_of_a_cure_is_free_of_the_fault(self):
        for words, rule, change in (
            (["inspect", *QWEN, "--engine", "ascend-pr3007"], "duplicate-allocation", "ascend-0.35.0rc1"),
            (["inspect", *QWEN, "--engine", "ascend-pr3404"], "block-collision", "ascend-0.35.0rc1"),
            (["inspect", "sample:ascend-pr3404-connector"], "transfer-misaligned", "packed"),
            (["inspect", *LLAMA, "--engine", "tpu-pr20415"], "scratch-over-limit", "tpu-vllm-0.10.2"),
            (["inspect", *QWEN, "--fence", "none"], "stale-blocks", "per-layer"),
            (["inspect", *QWEN, "--accessor", "dense"], "accessor-mismatch", "strided"),
            (["transfer", *LLAMA, *NIXL, "--decode-tp", 4, "VLLM_KV_CACHE_LAYOUT=NHD"], "fragmented-transfer", "HND"),
            (["inspect", "sample:mla-copies"], "replicated-across-ranks", "--decode-context-parallel-size"),
            (["inspect", *LLAMA, "--kv-cache-memory-bytes", "256M"], "does-not-start", ""),
        ):
            with self.subTest(rule):
                again, cure = commands_of(*words, "--finding", rule)
                self.assertEqual(again[-2:], ["--finding", rule])
                self.assertIn(rule, rules(result_of(again[:-2])))
                self.assertIn(change, " ".join(cure))
                cured = result_of(cure)
                self.assertNotIn(rule, rules(cured))
                self.assertEqual(rules(cured, "error"), set())

    def test_a_release_that_trades_one_fault_for_another_is_no_cure(self):
        text = page("inspect", "sample:ascend-pr3007", "--finding", "duplicate-allocation")
        self.assertRegex(text, r"Not a cure \(ascend-pr3404\).*overwrite")
        text = page("inspect", "sample:ascend-pr3404", "--finding", "block-collision")
        self.assertIn("Not a cure (ascend-pr3760)", text)

    def test_the_page_recommends_the_release_that_the_text_does(self):
        for name in ("ascend-pr3007", "ascend-pr3404", "tpu-scratch"):
            with self.subTest(name):
                (release,) = set(re.findall(r"Upgrade to (\S+) \(", page("inspect", f"sample:{name}")))
                cure = drawn("inspect", f"sample:{name}").split("Cure: ")[1].split("Before")[0]
                self.assertEqual(re.findall(r"(?:ascend|tpu)-[\w.-]*\w", cure), [release])

    def test_dropping_the_connector_does_not_cure_its_alignment(self):
        _, cure = commands_of("inspect", "sample:ascend-pr3404-connector", "--finding", "transfer-misaligned")
        self.assertIn("--kv-transfer-config", cure)

    def test_it_says_so_where_there_is_none(self):
        for source, rule in (("sample:proposed", None), ("sample:never-hits", "shortest-hit")):
            with self.subTest(source):
                words = ["inspect", source, "--finding", rule or inspect(source)["findings"][0]["rule"]]
                self.assertIn("No cure could be planned", page(*words))
                self.assertEqual(len(commands_of(*words)), 1)

    def test_every_finding_of_every_sample_has_a_page(self):
        for sample in SAMPLES:
            source = f"sample:{sample['name']}"
            for rule in rules(inspect(source)):
                with self.subTest(source=source, rule=rule):
                    self.assertRegex(drawn("inspect", source, "--finding", rule), "Cure: |No cure could be planned")

    def test_a_comparison_is_its_own_before_and_after(self):
        words = ["compare", "sample:ascend-pr3760", "--after", "--engine ascend-pr3404", "--finding"]
        self.assertRegex(page(*words, "block-collision"), "^New in .*Buffers with colliding blocks 0 12")
        # The page on the fault that is gone does not hide the one that came.
        self.assertRegex(page(*words, "duplicate-allocation"), "Also new in .*overwrite")


class FirstPages(ProgramTest):
    def test_each_of_the_five_opens_with_its_case(self):
        for name, phrases in {
            # Three state layers and one attention layer each allocate the tensor that they should share.
            "ascend-pr3007": ["Cure: ", "State of 12 layers", "allocated again", "Not a cure", "overwrites"],
            # K steps by half a page, so K of block 2 starts where the state of block 1 does.
            "ascend-pr3404": ["null block 0", "2 overwrites", "The first pair: K of block 2", "same id"],
            "ascend-pr3404-connector": ["aligned to 2 MiB", "torch.cat", "Lucky", "by luck", "past the", "After"],
            "save-race": ["only for layer 0: 31 layers", "kvatlas's own", "saved before the write", "After"],
            # 32 layers of 64 blocks of 64 tokens: a run for each token, or for each block.
            "nhd-hnd": ["Prefill tp 1 → decode tp 2", "131,072 runs", "Cure: ", "2,048 runs of 128 KiB"],
            # A page is 256 tokens of 16 heads of 128 in bf16.
            "tpu-scratch": [
                "pages of 512 KiB",
                "64 slices",
                "Scratch limit 32 MiB",
                "only 16 MiB",
                "16 slices at once",
            ],
        }.items():
            with self.subTest(name):
                first = drawn("inspect", f"sample:{name}").split("Requests that fit")[0]
                self.assertRegex(first, ".*".join(map(re.escape, phrases)))

    def test_a_comparison_draws_what_two_maps_do_not_show(self):
        runs = drawn("compare", "sample:nhd-hnd", "--after", "VLLM_KV_CACHE_LAYOUT=HND")
        self.assertRegex(runs, "read in 64 runs.*token 1, heads 0-3.*tokens 0-63, heads 0-3.*read in 1 run")
        slices = drawn("compare", "sample:tpu-scratch", "--after", "--engine tpu-vllm-0.10.2")
        self.assertRegex(slices, "32 MiB over the limit.*16 MiB to spare")
        gone = drawn("compare", "sample:tpu-scratch", "--after", "--engine tpu-0.32.0", "--finding=scratch-over-limit")
        self.assertIn("no scratch to draw", gone)
        self.assertNotIn("Offset in", gone)

    def test_a_transfer_of_whole_blocks_and_of_windows_says_so(self):
        # 10 full layers of 2,048 blocks and 52 windows of 17, at 512 KiB each.
        windows = drawn("transfer", "sample:gemma-3-27b-it")
        self.assertRegex(windows, "10.43 GiB is read, though one request needs.*cuts no run")
        self.assertNotIn("one run for each token", windows)
        split = drawn("transfer", "sample:nhd-hnd")
        self.assertIn("one run for each token", split)
        self.assertNotIn("is read, though", split)

    def test_a_fence_predicts_what_the_trial_measures(self):
        small = ["sample:save-race", "--max-model-len", 128, "--kv-cache-memory-bytes", "32M"]
        for fence in ("none", "first-layer", "per-layer", "step"):
            with self.subTest(fence):
                predicted = inspect(*small, "--fence", fence)
                layers = [each["figures"]["stale_layers"] for each in predicted["findings"] if "stale" in each["rule"]]
                self.assertEqual(layers, {"none": [32], "first-layer": [31]}.get(fence, []))
        measured = drawn("transfer", *small, "--allocate", "host")
        self.assertRegex(measured, "Stale blocks: 2 of 2 were saved before being written, in 31 layers.*Measured on")

    def test_two_limits_near_the_end_of_a_bar_keep_their_labels(self):
        words = drawn("inspect", "sample:Llama-4-Scout", "--engine", "ascend-0.35.0rc1", "--available-gib", 9)
        self.assertIn("Device ends Cache budget 36 GiB", words)

    def test_samples_are_listed_by_question(self):
        questions = [line for line in output("samples").splitlines() if line.endswith("?")]
        self.assertEqual(questions, list(dict.fromkeys(sample["question"] for sample in SAMPLES)))


if __name__ == "__main__":
    unittest.main()
