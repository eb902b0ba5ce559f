"""Figures that users published, releases without goldens, and the comparison of two releases."""

import json
import re
import unittest

from asking import answer, ask, warnings
from oracles.cases import Case
from program import GIB, finding


def inspect(line, **variables):
    case = Case.parse(line)
    return ask("inspect", Case(case.model, variables, case.flags))


class PublishedLogs(unittest.TestCase):
    def reproduce(self, line, logged_gib, key, figure, **variables):
        """A log rounds the budget to 0.01 GiB. Finds the least budget behind it that gives the figure."""
        low, high = (int((logged_gib + error) * GIB) for error in (-0.005, 0.005))
        while high - low > 4096:
            middle = (low + high) // 2
            reached = inspect(f"{line} --kv-cache-memory-bytes {middle}", **variables)["summary"][key] >= figure
            low, high = (low, middle) if reached else (middle, high)
        result = inspect(f"{line} --kv-cache-memory-bytes {high}", **variables)
        self.assertEqual(result["summary"][key], figure)
        return result

    def test_fp8_doubles_the_tokens(self):
        line = "Llama-3.1-8B --engine vllm-0.19.0 --max-model-len 8192"
        self.reproduce(f"{line} --kv-cache-dtype fp8", 58.11, "kv_cache_tokens", 952_032)
        self.assertEqual(self.reproduce(line, 58.11, "kv_cache_tokens", 476_000)["summary"]["num_blocks"], 29_750)

    def test_a_log_of_the_v0_engine_has_the_same_arithmetic(self):
        line = "Llama-3.1-8B --engine vllm-0.10.2 --max-model-len"
        refused = self.reproduce(f"{line} 29000", 2.89, "num_blocks", 1478)["summary"]
        figures = refused["starts"], refused["kv_cache_tokens"], round(refused["max_concurrency"], 2)
        self.assertEqual(figures, (False, 23_648, 0.82))
        started = self.reproduce(f"{line} 20000", 3.81, "num_blocks", 1952)["summary"]
        self.assertEqual((started["starts"], round(started["max_concurrency"], 2)), (True, 1.56))

    def test_a_longer_limit_is_refused(self):
        line = "Qwen3-30B-A3B --engine vllm-0.10.2 --kv-cache-dtype fp8 --hf-overrides.max_position_embeddings 262144"
        refused = self.reproduce(f"{line} --max-model-len 221000", 5.59, "max_model_len_that_fits", 122_080)["summary"]
        self.assertEqual((refused["starts"], round(refused["needed_bytes"] / GIB, 2)), (False, 10.12))
        started = self.reproduce(f"{line} --max-model-len 100000", 10.55, "kv_cache_tokens", 230_528)["summary"]
        self.assertEqual(round(started["max_concurrency"], 2), 2.31)

    def test_one_stage_is_charged_for_the_whole_model(self):
        line = "Qwen3-30B-A3B -pp 2 --hf-overrides.max_position_embeddings 262144 --engine vllm-0.15.1"
        result = self.reproduce(line, 3.18, "max_model_len_that_fits", 34_736, VLLM_PP_LAYER_PARTITION="16,32")
        self.assertEqual(result["summary"]["needed_bytes"], 24 * GIB)
        self.assertIn("layers of all stages", finding(result, "does-not-start")["message"])

    def test_two_groups_halve_the_logged_tokens(self):
        layers = json.dumps({"num_hidden_layers": 36, "layer_types": ["sliding_attention", "full_attention"] * 18})
        self.reproduce(f"gpt-oss-20b --hf-overrides '{layers}' --engine vllm-0.19.1", 5.38, "kv_cache_tokens", 78_384)

    def test_windows_and_padding_layers(self):
        line = "gemma-3-27b-it --engine vllm-0.11.2 --max-model-len 25200 --max-num-batched-tokens 8192"
        result = self.reproduce(line, 63.38, "kv_cache_tokens", 118_672)
        self.assertEqual(round(result["summary"]["max_concurrency"], 2), 10.31)
        self.assertEqual(finding(result, "padding-layers")["figures"]["padding_layers"], 8)

    def test_a_second_batch_in_flight_stops_the_start(self):
        line = "gemma-4-31B --max-model-len 262144 --max-num-batched-tokens 32768 --kv-cache-dtype bfloat16"
        line += " --kv-cache-memory-bytes 52613349376 --device-gib 140"
        before, after = (inspect(f"{line} --engine vllm-{name}")["summary"] for name in ("0.25.1", "0.26.0"))
        self.assertEqual((before["starts"], round(before["needed_bytes"] / GIB, 2)), (True, 45.79))
        self.assertEqual((after["starts"], round(after["needed_bytes"] / GIB, 2)), (False, 70.79))
        self.assertEqual(after["max_model_len_that_fits"], 58_368)

    def test_a_hybrid_with_prefix_caching_and_draft_tokens(self):
        line = "Qwen3.5-27B --engine vllm-0.24.0 --accelerator rtx-3090 -tp 2 --dtype float16 --max-model-len 262144"
        line += " --kv-cache-dtype fp8_e5m2 --enable-prefix-caching --max-num-batched-tokens 8192 --max-num-seqs 2"
        line += " --weights-gib 18"  # The run's checkpoint had 4-bit weights, which this config does not say.
        line += """ --speculative-config '{"method": "mtp", "num_speculative_tokens": 3}'"""
        summary = self.reproduce(line, 11.05, "kv_cache_tokens", 623_873)["summary"]
        self.assertEqual((summary["starts"], round(summary["max_concurrency"], 2)), (True, 2.38))

    def test_data_parallel_latents_on_blackwell(self):
        line = "DeepSeek-V3 --engine vllm-0.19.1 --accelerator b200 -dp 8 --enable-expert-parallel"
        result = self.reproduce(line, 133.02, "kv_cache_tokens", 2_032_480)
        self.assertEqual((result["plan"]["backend"], result["summary"]["block_size"]), ("FlashInfer MLA", 32))
        self.assertEqual(round(result["summary"]["max_concurrency"], 2), 12.41)


class Names(unittest.TestCase):
    LINE = "Llama-3.2-1B --kv-cache-memory-bytes 8G"

    def test_the_bare_name_is_the_newest_and_is_saved_in_full(self):
        result = inspect(self.LINE)
        self.assertEqual((result["scenario"]["engine"], warnings(result)), ("vllm-0.36.0", ""))

    def test_any_other_release_has_the_rules_in_force_and_a_warning(self):
        for name, block, buffers in (("0.28.0", 16, 16), ("0.33.1rc1", 16, 1), ("0.34.0", 64, 1), ("1.2.0", 64, 1)):
            with self.subTest(name):
                result = inspect(f"{self.LINE} --engine vllm-{name}")
                self.assertEqual((result["summary"]["block_size"], len(result["buffers"])), (block, buffers))
                self.assertIn(f"vLLM {name} is unverified", warnings(result))

    def test_a_development_build_is_unknown(self):
        with self.assertRaisesRegex(AssertionError, "kvatlas: .*unknown"):
            inspect(f"{self.LINE} --engine vllm-0.1.dev1+g1a2b3c4")


class Comparisons(unittest.TestCase):
    @staticmethod
    def compare(model, before, after, form):
        line = f"{model} --kv-cache-memory-bytes 40G --before='--engine vllm-{before}' --after='--engine vllm-{after}'"
        return answer("compare", line, form)

    def rules(self, *arguments):
        return {rule["rule"]: rule for rule in json.loads(self.compare(*arguments, "json"))["changes"]["rules"]}

    def test_each_difference_has_its_rule_in_either_direction(self):
        forth = self.rules("Llama-3.2-1B", "0.27.1", "0.35.0")
        self.assertIn("buffers 16 → 1", forth["one-buffer"]["changes"])
        self.assertIn("block size 16 → 64", forth["larger-default-block"]["changes"])
        back = self.rules("Llama-3.2-1B", "0.35.0", "0.27.1")
        self.assertEqual(list(back), list(reversed(forth)))
        self.assertIn("block size 64 → 16", back["larger-default-block"]["changes"])

    def test_a_new_log_line_is_told_from_a_new_layout(self):
        rules = self.rules("gemma-3-1b-it", "0.20.0", "0.21.0")
        self.assertEqual(
            {name: rule["only_log_changed"] for name, rule in rules.items()}, {"tokens-from-concurrency": True}
        )
        self.assertIn("Only the log line changed", self.compare("gemma-3-1b-it", "0.20.0", "0.21.0", "text"))

    def test_an_estimate_that_moves_the_budget_is_named_as_one(self):
        line = "Llama-3.1-8B --before='--engine vllm-0.13.0' --after='--engine vllm-0.17.1'"
        rules = ask("compare", line)["changes"]["rules"]
        sampler = next(rule for rule in rules if rule["rule"] == "sampler-skips-sort")
        self.assertEqual(sampler["file"], "v1/sample/ops/topk_topp_sampler.py")
        before, after = map(float, re.findall(r"[\d.]+(?= GiB)", sampler["changes"][0]))
        # Six float32 copies fewer of the logits of 1,024 requests.
        self.assertAlmostEqual(after - before, 6 * 4 * 1024 * 128256 / 2**30, delta=0.02)

    def test_a_class_that_is_added_is_the_only_cause(self):
        rules = self.rules("Qwen3.5-27B", "0.13.0", "0.17.1")
        self.assertEqual(list(rules), ["model-registry"])
        self.assertEqual(rules["model-registry"]["changes"], ["start-up model_unsupported → starts"])

    def test_a_change_of_the_scheduler_is_named(self):
        rules = self.rules("gemma-3-1b-it", "0.19.1", "0.20.0")
        self.assertRegex(" ".join(rules["reserve-follows-window"]["changes"]), r"^requests that fit \d+ → \d+$")


class Layouts(unittest.TestCase):
    def test_every_layout_is_sound_on_real_memory_and_packed(self):
        cases = [("gemma-3-1b-it", layout) for layout in ("LBNHC", "BLHNC")] + [("LFM2.5-350M", "BLNHC")]
        cases += [("Llama-3.2-1B", layout) for layout in ("LBHNC", "LHBNC", "BHLNC")]
        for model, layout in cases:
            for strategy in ("engine", "packed"):
                with self.subTest(model=model, layout=layout, strategy=strategy):
                    line = f"{model} --max-model-len 256 --max-num-seqs 4 --kv-cache-memory-bytes 80M"
                    line += f" --strategy {strategy} --allocate host --verify"
                    result = inspect(line, VLLM_KV_CACHE_LAYOUT=layout)
                    self.assertEqual(result["verification"]["corrupted_blocks"], 0)
                    self.assertEqual(sum(result["ledger"].values()), result["summary"]["allocated_bytes"])
                    self.assertEqual([each["rule"] for each in result["findings"] if each["severity"] != "info"], [])


if __name__ == "__main__":
    unittest.main()
