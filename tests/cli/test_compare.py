"""What `compare` says, what it calls its sides, and its table of several layouts."""

import csv
import json
import subprocess
import unittest

from program import PATH_WITH_PROGRAM, ROOT, ProgramTest, compare, inspect, output, run

LLAMA = ["sample:Llama-3.1-8B", "--max-model-len", 8192]
# A request keeps 8,192 tokens of 32 layers, K and V, 8 heads of 128 in two bytes: 1 GiB. The null block costs one.
DENSE = [*LLAMA, "--engine", "vllm-0.10.2", "--kv-cache-memory-bytes", "4G"]
HYBRID = ["sample:Qwen3-Next-80B-A3B", "-tp", 4, "--max-model-len", 32768, "--kv-cache-memory-bytes", "8G"]
HND = ["--after", "VLLM_KV_CACHE_LAYOUT=HND"]


def engines(first, *others):
    return ["--before", f"--engine {first}", *(word for name in others for word in ("--after", f"--engine {name}"))]


def column(answer, key):
    return [row[key] for row in answer["table"]["layouts"]]


class Pairs(ProgramTest):
    def test_sides_are_named_for_what_differs(self):
        for words, names in [
            ([*HYBRID, *engines("ascend-pr3007", "ascend-pr3404")], ["PR 3007", "PR 3404"]),
            ([*LLAMA, *engines("vllm-0.24.0", "sglang-1.0.1")], ["vLLM 0.24.0", "SGLang 1.0.1"]),
            ([*DENSE, "--after", "-tp 2 --max-num-seqs 8"], ["tp 1", "tp 2"]),
            ([*DENSE, "--after", "--kv-cache-dtype fp8"], ["bfloat16", "fp8"]),
            ([*DENSE, *HND], ["NHD", "HND"]),
            ([*DENSE, "--after", "--strategy packed"], ["vLLM 0.10.2", "packed"]),
            ([*DENSE, "--after", "--max-num-seqs 8"], ["default", "max-num-seqs 8"]),
            ([*DENSE, "--after", ""], ["before", "after"]),
            (["sample:dense", "sample:mla"], ["Llama-3.1-8B", "DeepSeek-V3"]),
            ([*DENSE, "--after", "-tp 2", "--name", "today"], ["today", "tp 2"]),
            ([*DENSE, "--after", "-tp 2 --name 'my idea'"], ["tp 1", "my idea"]),
            ([*DENSE, "--after", "-tp 2", "--name", "x", "--name", "x"], ["x", "x (2)"]),
        ]:
            with self.subTest(words):
                self.assertEqual(list(compare(*words)["names"].values()), names)

    def test_a_given_name_is_saved_and_a_derived_one_follows_the_flags(self):
        saved = self.folder / "both.json"
        output("compare", *DENSE, "--after", "-tp 2", "--name", "today", "-o", saved)
        self.assertEqual(compare(saved, "--after", "-tp 4")["names"], {"before": "today", "after": "tp 4"})
        released = json.loads(saved.read_text())
        del released["names"], released["given_names"]
        self.assertEqual(compare("-", input=json.dumps(released))["names"], {"before": "tp 1", "after": "tp 2"})

    def test_corruption_is_said_and_is_no_gain(self):
        # Each of 12 planned tensors was a K, a V and three states: 8 GiB four times over, less part of a block.
        self.assertEqual(
            compare(*HYBRID, *engines("ascend-pr3007", "ascend-pr3404"))["verdict"]["headline"],
            "PR 3404 starts and saves 23.99 GiB, but its blocks overwrite each other. 60 buffers become 12.",
        )
        larger = compare(*HYBRID, "--engine", "ascend-pr3404", "--after", "--kv-cache-memory-bytes 16G")
        self.assertIn("still overwrite each other", larger["verdict"]["headline"])
        self.assertNotIn("requests", larger["verdict"]["headline"])

    def test_another_budget_is_not_taken_for_the_change(self):
        words = [*HYBRID, "--engine", "ascend-pr3007", "--after", "--engine ascend-pr3404 --kv-cache-memory-bytes 4G"]
        self.assertIn("27.99 GiB less (its budget is 4 GiB smaller)", compare(*words)["verdict"]["headline"])

    def test_less_memory_for_fewer_requests_is_no_saving(self):
        headline = compare(*DENSE, "--after", "--kv-cache-memory-bytes 3G")["verdict"]["headline"]
        self.assertIn("holds 2 requests of 8,192 tokens in place of 3 and allocates 1 GiB less", headline)

    def test_two_orders_give_their_runs(self):
        # K and V of 32 layers. In NHD each token is a run, and in HND each block of 16, whatever the share of heads.
        for words, ranks in [([], 2), (["--decode-tp", 4], 4)]:
            answer = compare(*DENSE, *words, *HND)
            before, after = (answer["changes"]["runs"][side] for side in ("before", "after"))
            self.assertEqual((before["runs"], after["runs"], after["descriptors"]), (64 * 8192, 64 * 512, 64 * 512))
            self.assertEqual((before["mean_run_bytes"], before["decode_tp"]), (8 // ranks * 128 * 2, ranks))
            self.assertIsNone(before["descriptors"])
            self.assertIn("32,768 runs in place of 524,288", answer["verdict"]["headline"])
        self.assertIsNone(compare(*DENSE, "--after", "--kv-cache-dtype fp8")["changes"]["runs"])

    def test_a_tpu_speaks_of_slices_and_the_scratch_limit(self):
        # The default page of 256 tokens is 1 MiB, and PR 20415 takes 64 of them.
        words = [*LLAMA, "--kv-cache-memory-bytes", "4G"]
        worse = compare(*words, *engines("tpu-vllm-0.10.2", "tpu-pr20415"))["verdict"]["headline"]
        self.assertRegex(worse, "64 slices.* 16.*64 MiB, over the scratch limit of 32 MiB")
        cured = compare(*words, *engines("tpu-pr20415", "tpu-vllm-0.10.2"))["verdict"]["headline"]
        self.assertRegex(cured, "16 slices.* 64.*16 MiB, within the scratch limit of 32 MiB")

    def test_the_text_is_short_and_leaves_out_what_stayed(self):
        for words in (
            [*DENSE, *HND],
            ["sample:ascend-pr3007", "sample:ascend-pr3404"],
            [*LLAMA, *engines("vllm", "sglang")],
        ):
            with self.subTest(words):
                text = run("compare", *words).stdout
                self.assertLessEqual(text.count("\n"), 45)
                self.assertNotRegex(run("compare", *words, "--explain").stdout, r"no change|(?m:^- [AB]:)")

    def test_the_printed_commands_give_the_comparison_again(self):
        for words in (
            [*DENSE, *HND, "--name", "it's old"],
            [*DENSE, "-tp", 2, "--after", "--tensor-parallel-size 4", "--after", "--kv-cache-dtype fp8"],
            [*LLAMA, *engines("vllm", "sglang")],
            [*LLAMA, "--available-gib", 20, "--after", "-tp 2"],
            ["sample:dense", "sample:mla", "--name", "small"],
        ):
            with self.subTest(words):
                report = run("compare", *words, "--format", "md").stdout
                script = report.split("```sh\n")[1].split("\n```")[0] + " --format json"
                again = json.loads(
                    subprocess.check_output(script, shell=True, cwd=self.folder, env={"PATH": PATH_WITH_PROGRAM})
                )
                first = compare(*words)
                self.assertEqual(again["names"], first["names"])
                for side in ("before", "after"):
                    self.assertEqual(again[side]["summary"], first[side]["summary"])


class Tables(ProgramTest):
    THREE = [*DENSE, "--after", "--kv-cache-dtype fp8", "--after", "-tp 4 --name wide"]

    def test_each_after_is_a_row(self):
        answer = compare(*self.THREE)
        self.assertEqual(column(answer, "requests"), [3, 7, 15])
        self.assertEqual(column(answer, "best"), [False, False, True])
        self.assertIn("wide holds the most: 15 requests of 8,192 tokens", answer["table"]["verdict"]["headline"])
        self.assertIn("For each card, the most is 7.0", answer["table"]["verdict"]["details"][0])
        rows = list(csv.DictReader(run("compare", *self.THREE, "--format", "csv").stdout.splitlines()))
        self.assertEqual([(row["requests"], row["cards"]) for row in rows], [("3", "1"), ("7", "1"), ("15", "4")])
        for form in ("text", "md", "html", "svg"):
            self.assertIn("Holds the most", run("compare", *self.THREE, "--format", form).stdout)

    def test_a_comparison_of_the_first_release_opens_whole(self):
        def assert_holds(whole, part):
            if isinstance(part, dict):
                for key in part.keys() - {"program_version", "verdict"}:  # Those two are written afresh.
                    assert_holds(whole[key], part[key])
            elif isinstance(part, list):
                self.assertEqual(len(whole), len(part))
                for pair in zip(whole, part):
                    assert_holds(*pair)
            else:
                self.assertEqual(whole, part)

        fixture = ROOT / "tests/document/fixtures/comparison-version-1.json"
        assert_holds(compare(fixture), json.loads(fixture.read_text()))

    def test_a_saved_table_reopens(self):
        saved = self.folder / "table.json"
        output("compare", *self.THREE, "-o", saved)
        answer = json.loads(saved.read_text())
        self.assertEqual(compare(saved), answer)
        answer["table"]["layouts"].reverse()
        self.assert_fails(run("compare", "-", input=json.dumps(answer)), 2, "layouts")

    def test_a_layout_that_corrupts_blocks_never_wins(self):
        small = ["--after", "--engine ascend-pr3760 --strategy packed --kv-cache-memory-bytes 2G"]
        answer = compare(*HYBRID, *engines("ascend-pr3404", "ascend-pr3007", "ascend-pr3760"), *small)
        self.assertEqual(column(answer, "name"), ["PR 3404", "PR 3007", "PR 3760", "packed"])
        self.assertEqual(column(answer, "best"), [False, False, False, True])
        self.assertIsNone(column(answer, "requests")[0])

    def test_requests_of_different_lengths_are_not_ranked(self):
        words = [*DENSE, "--after", "--max-model-len 4096", "--after", "--max-model-len 2048"]
        self.assertEqual(column(compare(*words), "best"), [False] * 3)
        self.assertEqual(column(compare(*words, "--request-len", 1024), "best"), [True] * 3)

    def test_other_cards_releases_and_engines(self):
        cards = compare(*LLAMA, "--vary", "cards")
        row = next(row for row in cards["table"]["layouts"] if row["name"].startswith("L40S"))
        self.assertEqual(row["summary"], inspect(*LLAMA, "--accelerator", "l40s")["summary"])
        self.assertIn("vLLM 0.10.2", column(compare(*LLAMA, "--vary", "releases"), "name"))
        self.assertTrue(compare(*LLAMA, "--vary", "engines")["names"]["after"].startswith("SGLang"))

    def test_a_measured_budget_is_an_estimate_on_other_cards(self):
        summaries = column(compare(*LLAMA, "--engine=vllm-0.24.0", "--available-gib", 50, "--vary", "cards"), "summary")
        self.assertEqual([each["budget_is_estimate"] for each in summaries], [False] + [True] * (len(summaries) - 1))

    def test_gates_hold_every_row_against_the_baseline(self):
        done = run("compare", *self.THREE, "--after", "--kv-cache-memory-bytes 2G --name small", "--max-loss", 10)
        self.assertEqual((done.returncode, done.stderr.count("\n")), (1, 1))
        self.assertIn("small: --max-loss", done.stderr)

    def test_what_cannot_be_a_table_is_refused(self):
        self.assert_fails(run("compare", *DENSE, "--vary", "cards", "--after", "-tp 2"), 2, "--vary")
        self.assert_fails(run("compare", *DENSE, "--vary", "models"), 2, "cards, releases or engines")
        self.assert_fails(run("compare", "sample:snapshot", "--vary", "cards"), 2, "--model")
        self.assert_fails(run("compare", *DENSE, *HND, *["--name", "x"] * 3), 2, "--name")
        self.assert_fails(run("compare", *DENSE, *HND * 64), 2, "at most 64")


if __name__ == "__main__":
    unittest.main()
