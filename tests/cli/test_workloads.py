"""kvatlas replay, and advice and comparisons that go by a workload. Exactness is for the goldens."""

import json
import shlex
import unittest

from program import GIB, HAS_GUI, ProgramTest, compare, inspect, into, json_of, output, rules, run

LLAMA = ["sample:Llama-3.1-8B", "--block-size", 16, "--max-model-len", "4K"]
ROOMY = [*LLAMA, "--kv-cache-memory-bytes", "8G"]
# 20 conversations of 8 turns; each ends with 8 * 256 tokens. A token takes 128 KiB, so they take 5 GiB.
EVEN = ["--conversations", 20, "--turns", 8, "--shared-prefix", 0, "--turn-len", 240, "--output-len", 16]


def replay(*words):
    return json_of("replay", *words)["replay"]


class Workloads(ProgramTest):
    def test_a_turn_repeats_the_earlier_prompts_and_answers(self):
        settings = ["--conversations", 2, "--turns", 3, "--prefixes", 1, "--shared-prefix", 100]
        got = replay(*ROOMY, *settings, "--turn-len", 50, "--output-len", 30, "--no-curve")
        self.assertEqual((got["prompt_tokens"], got["concurrency"]), (2 * (150 + 230 + 310), 1))
        self.assertEqual(got["best_hit_tokens"], 100 + 2 * (180 + 260))
        self.assertEqual(got["request_hit_tokens"], [0, 96, 176, 176, 256, 256])

    def test_a_seed_means_one_workload(self):
        # SplitMix64, as SeededDraws seeds it. A mix takes two draws, and the choice of a prefix one.
        def draws(state):
            while True:
                mixed = state = (state + 0x9E3779B97F4A7C15) % 2**64
                mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
                mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
                yield mixed ^ mixed >> 31

        def length(seed, conversation):
            own = draws(next(draws(seed)) ^ 2 * conversation)
            _turns, _turn, _prefix, ticket, place = (next(own) for _ in range(5))
            return 100 + place % 101 if ticket % 4 < 3 else 1024

        settings = ["--conversations", 30, "--turns", 1, "--shared-prefix", 0, "--turn-len", "100-200:3,1K:1"]
        for seed in (0, 7):
            got = replay(*ROOMY, *settings, "--output-len", 1, "--workload-seed", seed, "--no-curve")
            self.assertEqual(got["outcomes"]["never_seen"], [length(seed, each) for each in range(30)])

    def test_presets_fit_the_model(self):
        for preset in ("chat", "agents", "retrieval"):
            with self.subTest(preset):
                got = replay(*ROOMY, "--workload", preset, "--conversations", 60, "--no-curve")
                self.assertEqual(got["rejected"], [])
                self.assertGreater(got["longest_prompt"], 2048)

    def test_what_is_set_is_not_cut(self):
        document = json_of("replay", *ROOMY, "--conversations", 3, "--turns", 1, "--turn-len", 5000)
        self.assertEqual(document["replay"]["rejected"], [0, 1, 2])
        self.assertIn("No request runs", document["verdict"]["headline"])

    def test_a_conversation_waits_for_its_answer(self):
        got = replay(*ROOMY, *EVEN, "--concurrency", 64, "--no-curve")
        first, last = got["outcomes"]["first_step"], got["outcomes"]["last_step"]
        self.assertEqual(got["concurrency"], 20)
        self.assertTrue(all(first[index + 20] > last[index] for index in range(140)))

    def test_bad_settings(self):
        for words, named in [
            (["--turns", "0"], "--turns"),
            (["--turn-len", "9-3"], "--turn-len"),
            (["--turn-len", "1,500"], "weights"),
            (["--concurrency", "0"], "--concurrency"),
            (["--workload", "poems"], "retrieval"),
            (["--trace", "x", "--turns", 2], "--turns"),
            (["--trace-block", 16], "--trace"),
            (["--target-hit-rate", "0.9"], "percentage"),
            (["--curve", "--no-curve"], "--curve"),
            (["--conversations", "1000k", "--turns", 10_000], "limit"),
            (["--engine", "vllm-0.10.2"], "0.10.2"),
        ]:
            with self.subTest(words):
                self.assert_fails(run("replay", *ROOMY, *words), 2, named)
        self.assert_fails(run("replay", "sample:Llama-3.1-8B", "--engine", "sglang"), 2)
        self.assert_fails(run("inspect", *ROOMY, "--turns", 2), 2, "replay")

    def test_a_refusal_is_a_result(self):
        document = json_of("replay", *ROOMY, "-tp", 3)
        self.assertEqual((document["summary"]["starts"], "replay" in document), (False, False))


class Curve(ProgramTest):
    def test_the_size_for_a_target_gives_it_and_a_smaller_does_not(self):
        curve = replay(*LLAMA, "--kv-cache-memory-bytes", "1G", *EVEN, "--target-hit-rate", 75)["curve"]
        self.assertGreaterEqual(len(curve["points"]), 20)
        self.assertIn(512, [point["num_blocks"] for point in curve["points"]])
        # The last round reads seven turns of each conversation.
        size = curve["target"]["bytes"]
        self.assertTrue(4 * GIB < size <= 5 * GIB, size)
        rates = [
            replay(*LLAMA, "--kv-cache-memory-bytes", each, *EVEN, "--no-curve") for each in (size, size * 19 // 20)
        ]
        self.assertEqual([each["hit_rate"] >= 0.75 for each in rates], [True, False])
        self.assertEqual(rates[0]["hit_tokens"], curve["target"]["hit_tokens"])
        self.assertTrue(GIB < curve["cliff"]["foot"]["bytes"] < curve["cliff"]["top"]["bytes"] < 6 * GIB)

    def test_a_target_beyond_the_best(self):
        document = json_of("replay", *ROOMY, *EVEN)
        self.assertIsNone(document["replay"]["curve"]["target"])
        # 28 earlier turns of 256 tokens, in prompts of 28 * 256 + 8 * 240.
        self.assertIn(
            "No cache gives 90% on this workload, whose best is 78.9%", " ".join(document["verdict"]["details"])
        )

    def test_an_estimate_is_marked(self):
        verdict = json_of("replay", *LLAMA, *EVEN)["verdict"]
        self.assertTrue(verdict["headline"].startswith("~"))
        self.assertIn("estimate", " ".join(verdict["details"]))


class Samples(ProgramTest):
    def test_each_has_its_cause_and_its_cure_in_its_first_line(self):
        for name, cause, words, most in [
            ("never-hits", "shorter_than_block", "than a block", 0),
            ("cliff", "evicted", "evicted", 0.05),
        ]:
            with self.subTest(name):
                document = json_of("replay", "sample:" + name, "-o", self.folder / "report.txt")
                got, cure = document["replay"], document["replay"]["cure"]
                self.assertEqual(got["chief_cause"], cause)
                self.assertLessEqual(got["hit_rate"], most)
                first = (self.folder / "report.txt").read_text().splitlines()[0]
                self.assertIn(words, first)
                self.assertIn(" ".join(cure["flags"]), first)
                cured = replay("sample:" + name, *cure["flags"], "--no-curve")
                self.assertEqual(cured["hit_tokens"], cure["hit_tokens"])
                self.assertGreater(cured["hit_tokens"], 0.9 * got["best_hit_tokens"])


class Reports(ProgramTest):
    def setUp(self):
        super().setUp()
        self.saved = self.folder / "saved.json"
        self.words = [*LLAMA, "--kv-cache-memory-bytes", "3G", *EVEN]

    def test_every_format_and_the_saved_file_say_the_same(self):
        names = ["txt", "md", "csv", "svg", "html", *(["png", "pdf"] if HAS_GUI else [])]
        output("replay", *self.words, "-o", self.saved, *into(self.folder / f"a.{name}" for name in names))
        document = json.loads(self.saved.read_text())
        self.assertEqual(json_of("replay", self.saved), document)
        self.assertEqual(json_of(*shlex.split(document["command"])[1:])["replay"], document["replay"])
        for name, format_ in [("txt", "text"), ("md", "md"), ("csv", "csv"), ("svg", "svg"), ("html", "html")]:
            with self.subTest(name):
                text = (self.folder / f"a.{name}").read_text()
                self.assertIn("prefixes are evicted", text)
                again = self.folder / "again" / f"a.{name}"
                again.parent.mkdir(exist_ok=True)
                output("inspect", self.saved, "--format", format_, "-o", again)
                self.assertEqual(again.read_text(), text)

    def test_a_saved_replay_keeps_its_workload_under_other_flags(self):
        output("replay", *self.words, "--no-curve", "-o", self.saved)
        again = replay(self.saved, "--kv-cache-memory-bytes", "8G", "--no-curve")
        self.assertEqual(again["request_hit_tokens"], replay(*ROOMY, *EVEN, "--no-curve")["request_hit_tokens"])

    def test_it_reopens_without_its_trace(self):
        line = json.dumps({"input_length": 600, "output_length": 1, "hash_ids": [1, 2]}) + "\n"
        output("replay", *ROOMY, "--trace", "-", "--concurrency", 1, "-o", self.saved, input=line * 2)
        self.assertEqual(replay(self.saved)["request_hit_tokens"], [0, 592])
        self.assert_fails(run("replay", self.saved, "--kv-cache-dtype", "fp8"), 2, "--trace")

    def test_a_damaged_file_is_refused(self):
        whole = json_of("replay", *self.words, "--no-curve")
        for key, value in [("hit_tokens", 1), ("rejected", [160]), ("request_hit_tokens", [0]), ("timeline", {})]:
            with self.subTest(key):
                self.saved.write_text(json.dumps(whole | {"replay": whole["replay"] | {key: value}}))
                self.assert_fails(run("replay", self.saved), 2, "replay")


class WithAWorkload(ProgramTest):
    SHORT = (*LLAMA, "--kv-cache-memory-bytes", "3G", *EVEN)

    def test_each_suggestion_gives_what_it_promises(self):
        advice = json_of("advise", *self.SHORT)
        self.assertEqual(advice["search"]["goal"], "more_hits")
        self.assertIn(["--kv-cache-dtype", "fp8"], [each["flags"] for each in advice["advice"]])
        for each in advice["advice"]:
            with self.subTest(each["title"]):
                got = json_of(*shlex.split(each["command"])[1:], "--no-curve")["replay"]
                self.assertEqual(got["hit_tokens"], each["replay"]["hit_tokens"])
                self.assertGreater(got["hit_tokens"], advice["replay"]["hit_tokens"])

    def test_nothing_is_advised_where_all_hits(self):
        advice = json_of("advise", *ROOMY, *EVEN, "--turn-len", 241, "--output-len", 16)
        self.assertEqual(advice["advice"], [])
        # It accounts for the change that a report names for the same flags.
        self.assertIn("To hold more:  Let the engine size the cache", run("inspect", *ROOMY).stdout)
        self.assertIn("For a heavier one: Let the engine size the cache", advice["search"]["outcome"])

    def test_the_cure_follows_the_cause(self):
        short = ["--conversations", 40, "--turns", 1, "--prefixes", 1, "--shared-prefix", 100, "--turn-len", 20]
        for words, cause, flag in [
            ([*EVEN, "--no-enable-prefix-caching"], "caching_off", "--enable-prefix-caching"),
            ([*short, "--output-len", 2, "--block-size", 128], "shorter_than_block", "--block-size"),
        ]:
            with self.subTest(cause):
                got = replay(*ROOMY, *words)
                self.assertEqual((got["hit_tokens"], got["chief_cause"], got["cure"]["flags"][0]), (0, cause, flag))

    def test_a_state_that_is_not_kept_takes_two_flags(self):
        hybrid = ["sample:Qwen3-Next-80B-A3B", "-tp", 4, "--max-model-len", "8K", "--kv-cache-memory-bytes", "8G"]
        documents = ["--conversations", 12, "--turns", 1, "--prefixes", 8, "--shared-prefix", 4000, "--turn-len", 500]
        words = [*hybrid, *documents, "--output-len", 2, "--concurrency", 1]
        got = replay(*words)
        self.assertEqual(got["chief_cause"], "not_kept")
        self.assertIn("--prefix-cache-retention-interval", got["cure"]["flags"])
        self.assertEqual(replay(*words, *got["cure"]["flags"], "--no-curve")["missed_tokens"]["not_kept"], 0)

    def test_a_comparison_goes_by_hits(self):
        both = compare(*self.SHORT, "--after", "--kv-cache-dtype fp8")
        self.assertRegex(both["verdict"]["headline"], r"^fp8 hits 7\d\.\d% of the prompts, against")
        self.assertEqual(both["before"]["replay"]["prompt_tokens"], both["after"]["replay"]["prompt_tokens"])
        done = run("compare", *ROOMY, *EVEN, "--after", "--no-enable-prefix-caching", "--max-loss", 5)
        self.assertEqual(done.returncode, 1)
        self.assertIn("hits fall from", done.stderr)

    def test_a_preset_fits_the_shorter_side(self):
        both = compare(*ROOMY, "--conversations", 8, "--before", "--max-model-len 32K")
        self.assertEqual(both["before"]["replay"]["request_hit_tokens"], both["after"]["replay"]["request_hit_tokens"])

    def test_a_side_that_cannot_be_replayed(self):
        self.assertNotIn("replay", compare("sample:cliff", "--after", "--engine vllm-0.10.2")["before"])
        self.assert_fails(run("compare", *self.SHORT, "--after", "--engine vllm-0.10.2"), 2, "0.10.2")


class ShortestHit(ProgramTest):
    def test_it_is_a_remark(self):
        findings = {each["rule"]: each for each in inspect(*ROOMY)["findings"]}
        self.assertEqual(
            (findings["shortest-hit"]["severity"], findings["shortest-hit"]["figures"]["tokens"]), ("info", 16)
        )
        self.assertNotIn("shortest-hit", rules(inspect(*ROOMY, "--no-enable-prefix-caching")))

    def test_it_has_not_gone_where_it_is_unknown(self):
        changes = compare(*ROOMY, "--after", "--engine vllm-0.10.2")["changes"]
        self.assertNotIn("shortest-hit", [each["rule"] for each in changes["findings"]])

    def test_it_warns_if_no_request_is_long_enough(self):
        self.assertIn("shortest-hit", rules(inspect(*ROOMY, "--block-size", 128, "--max-model-len", 100), "warning"))


if __name__ == "__main__":
    unittest.main()
