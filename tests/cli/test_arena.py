"""SGLang's unified arena and DeepSeek-V4's compressed pools: their arithmetic, and the requests that they hold."""

import json
import unittest

from program import GIB, ProgramTest, golden_config, inspect, json_of, output, rules, run

UNIFIED = "--enable-unified-memory"
DRAFTS = "--speculative-algorithm EAGLE --speculative-num-steps 3 --speculative-eagle-topk 1"
DRAFTS += " --speculative-num-draft-tokens 4"
# A token in gpt-oss-20b's 12 layers of either kind, and a token and a state in Qwen3.5-27B's 16 and 48.
ROW = 12 * 2 * 8 * 64 * 2
TOKEN = 16 * 2 * 4 * 256 * 2
SLOT = 48 * (10_240 * 3 * 2 + 48 * 128 * 128 * 4)


class Plans(ProgramTest):
    def words(self, line, gib, engine="sglang-1.0.1"):
        model, *flags = line.split()
        config = self.write(golden_config(model), f"{model}.json")
        return [config, "--engine", engine, "--kv-cache-memory-bytes", int(gib * GIB), *flags]

    def plan(self, *question):
        return inspect(*self.words(*question))

    def fitting(self, line, gib, length, *engine):
        return self.plan(f"{line} --request-len {length}", gib, *engine)["summary"]["requests_that_fit"]

    def advised(self, *question):
        """The requests that each change of one flag would hold."""
        changes = [each for each in json_of("advise", *self.words(*question))["advice"] if len(each["flags"]) == 2]
        return {each["flags"][0]: each["summary"]["requests_that_fit"] for each in changes}


class Arena(Plans):
    def test_it_is_what_the_request_table_leaves_of_the_budget(self):
        result = self.plan(f"gpt-oss-20b {UNIFIED} --max-running-requests 100", 20)
        arena = (20 * GIB - 101 * 131_073 * 4) // 4096 * 4096
        self.assertEqual(max(buffer["size"] for buffer in result["buffers"]), arena)
        self.assertEqual(result["pool"]["arena"]["pitches"], [ROW, ROW])
        tokens = result["summary"]["kv_cache_tokens"]
        self.assertLessEqual(1 + tokens + int(tokens * 0.8), arena // ROW)
        self.assertGreater(1 + (tokens + 1) + int((tokens + 1) * 0.8), arena // ROW)

    def test_the_older_release_does_not_charge_the_table(self):
        result = self.plan(f"gpt-oss-20b {UNIFIED}", 20, "sglang-0.5.23")
        self.assertEqual(max(buffer["size"] for buffer in result["buffers"]), 20 * GIB)

    def test_every_band_sees_all_of_it_and_nothing_collides(self):
        result = self.plan(f"Qwen3.5-27B {UNIFIED}", 20)
        self.assertEqual(result["pool"]["arena"]["pitches"], [TOKEN, SLOT])
        (buffer,) = {view["buffer"] for view in result["views"]}
        size = result["buffers"][buffer]["size"]
        self.assertEqual({view["shape"][0] for view in result["views"]}, {size // TOKEN, size // SLOT})
        self.assertEqual(rules(result, "error"), set())

    def test_requests_draw_bytes_from_it(self):
        result = self.plan(f"Qwen3.5-27B {UNIFIED} --request-len 8000", 20)
        room = max(buffer["size"] for buffer in result["buffers"]) - SLOT
        # A running request has its state, two tracking slots and a checkpoint.
        requests = room // (8000 * TOKEN + 4 * SLOT)
        self.assertEqual(result["summary"]["requests_that_fit"], requests)
        self.assertEqual(result["ledger"]["state"], requests * 4 * SLOT)
        self.assertEqual(result["ledger"]["kv"], requests * 8000 * TOKEN)
        self.assertNotIn("stranded", result["ledger"])
        self.assertEqual(sum(result["ledger"].values()), result["summary"]["allocated_bytes"])

    def test_requests_that_fit_are_those_that_the_allocator_admits(self):
        # The answers of ChainAllocator.admits for an empty arena, at 1,000, 8,000 and 32,000 tokens.
        admitted = {
            ("gpt-oss-20b", 20): (637, 96, 24),
            ("gpt-oss-20b --page-size 16 --max-running-requests 500", 2): (60, 8, 1),
            ("gpt-oss-20b --disable-radix-cache --max-total-tokens 30000", 8): (42, 5, 0),
            ("gemma-4-26B-A4B --context-length 32768", 30): (140, 75, 31),
            ("Qwen3-Next-80B-A3B --tp 4 --disable-radix-cache", 10): (271, 72, 20),
        }
        for (line, gib), counts in admitted.items():
            for length, count in zip((1000, 8000, 32000), counts, strict=True):
                with self.subTest(line, length=length):
                    self.assertAlmostEqual(self.fitting(f"{line} {UNIFIED}", gib, length), count, delta=count / 50)

    def test_a_lone_request_has_its_chunks_cut_to_fit(self):
        # Two whole chunks of its window layers would take 3.1 GiB. SGLang takes up to 100,662 tokens.
        line = f"gemma-4-26B-A4B {UNIFIED} --max-running-requests 64"
        self.assertEqual([self.fitting(line, 2.5, length) for length in (100_000, 102_000)], [1, 0])
        self.assertAlmostEqual(self.plan(line, 2.5)["summary"]["max_model_len_that_fits"], 100_662, delta=500)

    def test_beside_states_the_nominal_tokens_limit_a_request(self):
        line = f"Qwen3.5-27B {UNIFIED}"
        summary = self.plan(line, 20)["summary"]
        self.assertEqual((summary["kv_cache_tokens"], summary["max_model_len_that_fits"]), (152_355, 152_355))
        self.assertEqual([self.fitting(line, 20, length) for length in (152_355, 152_356)], [1, 0])
        self.assertEqual(self.advised(line, 20)["--mamba-full-memory-ratio"], 1)

    def test_no_ratio_is_advised_where_it_moves_nothing(self):
        for line in ("gpt-oss-20b", "Qwen3.5-27B"):
            advised = self.advised(f"{line} {UNIFIED} --request-len 4000", 20)
            self.assertTrue(advised)
            self.assertEqual([flag for flag in advised if flag.endswith("-ratio")], [])

    def test_in_the_older_release_the_nominal_states_cap_the_requests(self):
        line, older = f"Qwen3.5-27B {UNIFIED} --request-len 2000", "sglang-0.5.23"
        slots = int((20 * GIB - (100 << 20)) * 0.9 / 1.9 / SLOT) - 1  # 100 MiB are kept for images.
        self.assertEqual(self.plan(line, 20, older)["summary"]["requests_that_fit"], slots // 5)
        self.assertIn("--mamba-full-memory-ratio", run("inspect", *self.words(line, 20, older)).stdout[:200])
        self.assertGreater(self.advised(line, 20, older)["--mamba-full-memory-ratio"], slots // 5)

    def test_states_and_scratch_are_allocated_verified_and_reopened(self):
        line = f"Qwen3-Next-80B-A3B {UNIFIED} {DRAFTS} --tp 8 --context-length 512 --max-running-requests 1"
        for engine in ("sglang-1.0.1", "sglang-0.5.23"):
            with self.subTest(engine):
                saved = self.folder / "saved.json"
                words = self.words(f"{line} --max-mamba-cache-size 5 --max-total-tokens 600", 1, engine)
                output("inspect", *words, "--allocate", "host", "--verify", "-o", saved)
                result = json.loads(saved.read_text())
                self.assertEqual(rules(result, "error"), set())
                self.assertEqual(result["verification"]["corrupted_blocks"], 0)
                self.assertGreater(result["verification"]["bytes_checked"], 0)
                self.assertEqual(inspect(saved), result)

    def test_a_saved_arena_without_a_pitch_is_refused(self):
        result = self.plan(f"gpt-oss-20b {UNIFIED}", 2)
        for pitches in ([], [ROW, 0], [ROW] * 3):
            result["pool"]["arena"]["pitches"] = pitches
            self.assert_fails(run("inspect", self.write(result)), 2, "arena")

    def test_what_it_cannot_hold_is_refused_or_named(self):
        for line, name in {
            "Llama-3.1-8B": "flags_conflict",
            "DeepSeek-V4-Flash --tp 4": "backend_unsupported",
            "gpt-oss-20b --speculative-algorithm NGRAM": "flags_conflict",
            "Qwen3.5-27B --max-mamba-cache-size 4": "not_enough_memory",
        }.items():
            with self.subTest(line):
                self.assertEqual(self.plan(f"{line} {UNIFIED}", 20)["pool"]["refusal"]["name"], name)


class CompressedPools(Plans):
    def test_tokens_follow_from_the_compressed_pages(self):
        window = 43 * 149_760 + 21 * 8 * (2048 + 512) * 4
        compressed = 21 * (37_440 + 64 * 132) + 20 * 1728
        states = 20 * (257 + 2) * 128 * 1024 * 4
        pages = int((30 * GIB - states) / (compressed + 0.1 * window))
        self.assertEqual(self.plan("DeepSeek-V4-Flash --tp 4", 30)["summary"]["kv_cache_tokens"], pages * 256)

    def test_each_pool_can_be_the_limit(self):
        line = "DeepSeek-V4-Flash --tp 4"
        # SGLang's own answer for 20 GiB is 10,340 pages, and 1,034 for the windows.
        self.assertEqual(self.fitting(line, 20, 65_536), 10_340 // 256)
        self.assertEqual(self.fitting(line, 20, 4096), 256)
        result = self.plan(f"{line} --swa-full-tokens-ratio 0.01 --request-len 4096", 20)
        self.assertLess(result["summary"]["requests_that_fit"], 100)
        stranded = next(each for each in result["findings"] if each["rule"] == "stranded-pool")
        self.assertIn("Raise --swa-full-tokens-ratio", stranded["advice"])

    def test_a_smaller_window_pool_is_advised_for_long_requests(self):
        advised = self.advised("DeepSeek-V4-Flash --tp 4 --request-len 65536", 20)
        self.assertGreater(advised["--swa-full-tokens-ratio"], 1.5 * (10_340 // 256))

    def test_v41_sizes_its_windows_by_the_cap_and_advice_allows_for_that(self):
        model = golden_config("deepseek_v41", "families/models.json")
        config = self.write(model | {"vision_config": {"num_hidden_layers": 32}})
        words = [config, "--engine", "sglang-1.0.1", "--tp", 8, "--kv-cache-memory-bytes", "20G", "--request-len", 8192]
        # SGLang keeps nothing for prefill graphs or for the vision tower: 1 - 14,848 MiB / 81,559 MiB.
        self.assertRegex(run("inspect", *words, "--explain").stdout, r"Static fraction +0\.818 ")
        advice = json_of("advise", *words)["advice"]
        summary = next(each["summary"] for each in advice if each["flags"][:1] == ["--max-running-requests"])
        self.assertGreater(summary["requests_that_fit"], 256)
        self.assertEqual(summary["requests_that_fit"], summary["max_running_requests"])

    def test_a_chosen_layout_is_not_modelled(self):
        done = run("inspect", *self.words("DeepSeek-V4-Flash --tp 4", 20), env={"SGLANG_DSV4_KV_LAYOUT": "v41"})
        self.assert_fails(done, 2, "SGLANG_DSV4_KV_LAYOUT", "does not model")


if __name__ == "__main__":
    unittest.main()
