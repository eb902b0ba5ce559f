"""What the Ascend and TPU layouts mean: findings, the ledger and users' reports. The goldens hold their geometry."""

import json
import sys
import tempfile
import unittest
from pathlib import Path

from program import GIB, connector, golden_config, inspect, notes, rules, run

sys.path.append(str(Path(__file__).parents[1]))

from oracles.cases import GOLDENS, read_lines, write_models  # noqa: E402

PAGED = "ascend-0.35.0rc1"
HYBRID = "Qwen3-Next-80B-A3B"
CONSUMER = connector("MooncakeConnectorV1", "kv_consumer")
UNQUANTIZED = ["--hf-overrides", '{"quantization_config": null}']
SMALL = ["--max-model-len", "2048", "--max-num-seqs", "2", "--kv-cache-memory-bytes", "256M"]


class Plugins(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.models = Path(folder.name)
        write_models(GOLDENS / "models.json", cls.models)

    def plan(self, engine, model, *flags, **options):
        result = inspect(self.models / model, "--engine", engine, *flags, **options)
        self.assertEqual(sum(result["ledger"].values()), result["summary"]["allocated_bytes"])
        return result

    def test_bare_names_are_the_releases_that_pip_installs(self):
        for name, release in (("ascend", "ascend-0.23.0"), ("tpu", "tpu-0.32.0")):
            self.assertEqual(self.plan(name, "Llama-3.2-1B", *SMALL)["plan"]["engine"], release)

    def test_the_post_release_is_verified_with_its_release(self):
        result = self.plan("ascend-0.23.0.post1", "Llama-3.2-1B", *SMALL)
        self.assertEqual((result["plan"]["engine"], notes(result, "unmodelled")), ("ascend-0.23.0.post1", ""))

    def test_other_releases_are_unverified_or_refused(self):
        for name in ("ascend-0.18.0", "ascend-0.26.0rc1", "ascend-0.36.0", "tpu-0.33.0"):
            self.assertIn("unverified", notes(self.plan(name, "Llama-3.2-1B", *SMALL), "unmodelled"), name)
        for name in ("ascend-0.13.0", "ascend-0.30.0rc2", "tpu-0.19.0"):
            done = run("inspect", self.models / "Llama-3.2-1B", "--engine", name)
            self.assertEqual(done.returncode, 2, name)
            self.assertIn("not known", done.stderr)

    def test_true_use_of_a_page_stands_beside_the_logged_padding(self):
        result = self.plan("ascend-0.23.0", HYBRID, "-tp", 4, "--available-gib", 10)
        # Conv 12,288 and ssm 262,144 bytes, in a page of conv + K + V.
        self.assertAlmostEqual(result["summary"]["logged_padding_percent"], 100 * 12288 / 536576)
        self.assertRegex(notes(result, "remark"), r"2\.29%.* only 51\.1")
        self.assertIn("page-padding", rules(result))
        self.assertEqual(rules(result, "error"), set())

    def test_the_engines_own_views_collide_with_a_large_block(self):
        """Worked out from the recorded tensors alone: K of one id and ssm of another share a byte."""

        def collides(release):
            records = map(json.loads, read_lines(GOLDENS / f"plugins/{release}.jsonl"))
            (stage,) = next(each for each in records if f"{HYBRID} -tp 4 --block-size 1024" in each["case"])["stages"]
            key = next(view for view in stage["views"] if view["shape"][1:] == [128, 1, 256])
            ssm = next(view for view in stage["views"] if view["shape"][1:] == [8, 128, 128])
            rows = key["shape"][0] // ssm["shape"][0]
            start = key["offset_bytes"] + 2 * key["strides"][0] * rows  # Of id 1.
            return 0 <= start - (ssm["offset_bytes"] + 2 * ssm["strides"][0] * 2) < 8 * 128 * 128 * 2

        for release, expected in (("ascend-0.23.0", True), ("ascend-0.35.0rc1", False)):
            self.assertEqual(collides(release), expected, release)
            result = self.plan(release, HYBRID, "-tp", 4, "--block-size", 1024, *SMALL, "--allocate=host", "--verify")
            self.assertEqual("block-collision" in rules(result), expected, release)
            self.assertEqual(result["verification"]["corrupted_blocks"] > 0, expected, release)

    def test_a_layout_with_blocks_outermost_makes_a_hybrids_layers_collide(self):
        result = self.plan(PAGED, HYBRID, "-tp", 4, *SMALL, env={"VLLM_KV_CACHE_LAYOUT": "BLNHC"})
        self.assertIn("block-collision", rules(result))

    def test_every_layout_holds_its_data(self):
        cases = [
            (PAGED, "gemma-3-1b-it", "--max-num-batched-tokens", 64),
            (PAGED, "gemma-4-E2B"),
            (PAGED, HYBRID, "-tp", 4, *CONSUMER),
            (PAGED, "Llama-3.2-1B", *CONSUMER),
            (PAGED, "Llama-3.2-1B", "--accelerator", "ascend-310p"),
            ("ascend-0.23.0", HYBRID, "-tp", 4, *CONSUMER),
            ("ascend-0.23.0", "DeepSeek-V2-Lite"),
            ("tpu", "gemma-3-1b-it"),
            ("tpu", "Llama-3.2-1B", "-tp", 8, "--kv-cache-dtype", "fp8"),
        ]
        for case in cases:
            for strategy in ("engine", "packed"):
                with self.subTest(case=case, strategy=strategy):
                    result = self.plan(*case, *SMALL, "--strategy", strategy, "--allocate=host", "--verify")
                    self.assertGreater(result["verification"]["bytes_checked"], 0)
                    self.assertEqual(result["verification"]["corrupted_blocks"], 0)
                    self.assertLessEqual(rules(result, "error"), {"duplicate-allocation"})

    def test_sliding_layers_with_buffers_of_their_own_cost_capacity(self):
        flags = ("gemma-3-27b-it", "-tp", 2, "--max-model-len", 8192, "--kv-cache-memory-bytes", "20G")
        result = self.plan(PAGED, *flags)
        # 62 layers, of which the widest group has 10, and pages of 512 KiB.
        self.assertEqual(result["ledger"]["duplicate"], 52 * 660 * 2**19)
        self.assertNotIn("over-budget", rules(result))
        self.assertGreater(self.plan(PAGED, *flags, "--strategy=packed")["summary"]["num_blocks"], 6 * 660)

    def test_a_logged_budget_is_already_reduced(self):
        result = self.plan(PAGED, "gemma-2-9b", "--available-gib", 10)
        self.assertEqual(result["summary"]["budget_bytes"], 20 * GIB)
        self.assertNotIn("over-budget", rules(result))

    def test_nz_format_is_named(self):
        nz = ["--additional-config", '{"enable_kv_nz": true}']
        self.assertIn("tiles of 16", notes(self.plan(PAGED, "DeepSeek-V2-Lite", *SMALL, *CONSUMER, *nz), "remark"))
        sender = self.plan(PAGED, "DeepSeek-V2-Lite", *SMALL, *connector("MooncakeConnectorV1", "kv_producer"), *nz)
        self.assertEqual(sender["summary"]["refusal"], "flags_conflict")

    def test_report_of_alignment_slack(self):
        """vllm-ascend issue 2761: two tensors in each of 61 layers, with 2 MiB each."""
        plain = [*UNQUANTIZED, "-tp", 16, "--available-gib", 20]
        for engine in (PAGED, "ascend-0.23.0"):
            self.assertEqual(
                self.plan(engine, "DeepSeek-V3", *plain, *CONSUMER)["ledger"]["alignment_padding"], 244 << 20
            )

    def test_report_of_a_budget_for_the_whole_mesh(self):
        """tpu-inference PR 145: 32 arrays of (3168, 256, 16, 128) take 24.75 GiB on each of four chips."""
        result = self.plan("tpu", "Llama-3.1-8B", "-tp", 4, "--max-model-len", 4096, "--available-gib", 4 * 24.75)
        figures = [result["summary"][key] for key in ("num_blocks", "block_size", "kv_cache_tokens", "max_concurrency")]
        self.assertEqual(figures, [3168, 256, 811008, 198.0])
        self.assertEqual((len(result["buffers"]), result["summary"]["allocated_bytes"]), (32, 24.75 * GIB))
        blocks, tokens, words, rows, width = result["views"][0]["shape"]
        self.assertEqual([blocks, tokens, 4 * words * rows, width], [3168, 256, 16, 128])

    def test_report_of_fp8_that_gives_no_room(self):
        """tpu-inference PR 757: one head on each of eight chips fills half of a 32-bit word."""
        flags = ("Llama-3.1-8B", "-tp", 8, "--max-model-len", 2048, "--available-gib", 80)
        plain, small = self.plan("tpu", *flags), self.plan("tpu", *flags, "--kv-cache-dtype", "fp8")
        self.assertEqual(small["summary"]["num_blocks"], plain["summary"]["num_blocks"])
        self.assertEqual(8 * small["groups"][0]["page_size_bytes"], 524288)
        self.assertIn("head-padding", rules(small))

    def test_tpu_state_has_a_pool_of_its_own(self):
        flags = (HYBRID, "-tp", 8, "--no-enable-prefix-caching", "--max-num-seqs", 8, "--request-len", 100)
        result = self.plan(
            "tpu", *flags, "--kv-cache-memory-bytes", "256M", "--max-model-len", 2048, "--allocate=host", "--verify"
        )
        self.assertEqual(rules(result, "error"), set())
        self.assertEqual(result["verification"]["corrupted_blocks"], 0)
        self.assertEqual(result["summary"]["requests_that_fit"], 8)
        # 36 layers of conv (3 x 1024) and ssm (4 x 128 x 128), in bfloat16.
        self.assertEqual(result["ledger"]["state"], 8 * 36 * 2 * (3 * 1024 + 4 * 128 * 128))
        self.assertEqual(result["ledger"]["page_padding"] + result["ledger"]["padding_layers"], 0)

    def test_a_state_pool_is_verified_beyond_the_ids_of_the_common_pool(self):
        flags = (HYBRID, "-tp", 8, "--no-enable-prefix-caching", "--max-num-seqs", 16, "--max-model-len", 16)
        flags += ("--kv-cache-memory-bytes", "256M", "--num-gpu-blocks-override", 6, "--allocate=host", "--verify")
        verification = self.plan("tpu", *flags)["verification"]
        self.assertEqual(verification["corrupted_blocks"], 0)
        # Each of the four groups is dealt at least 4 of the 17 ids.
        self.assertGreaterEqual(verification["bytes_checked"], 4 * 36 * 2 * (3 * 1024 + 4 * 128 * 128))

    def test_a_plugin_rejects_a_model_with_kernels_of_its_own_on_any_card(self):
        config = golden_config("minimax_m3_vl_text", "families/models.json")
        for card in ("ascend-910b", "b200"):
            done = run("inspect", "-", f"--engine={PAGED}", "--accelerator", card, input=json.dumps(config))
            self.assertEqual(done.returncode, 2, done.stderr)
            self.assertIn("kernels and caches of their own", done.stderr)


if __name__ == "__main__":
    unittest.main()
