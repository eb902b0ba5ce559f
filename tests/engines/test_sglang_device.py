"""SGLang's static fraction, the budget that follows from it, and what its reserve must hold."""

import json
import unittest

from asking import answer, ask
from oracles.cases import Case
from program import GIB, rules

H100 = 79.18


def inspect(line):
    model, _, flags = line.partition(" ")
    return ask("inspect", f"{model} --engine sglang {flags}")


def budget(result):
    return result["summary"]["budget_bytes"] / GIB


def weights(line):
    return inspect(line)["plan"]["device"]["estimated_weight_bytes"] / GIB


class Fraction(unittest.TestCase):
    def test_the_default_is_the_engines(self):
        """As SGLang resolves it for an H100, an RTX 4090 and a B200."""
        for line, releases in (
            ("Llama-3.1-8B", ((0.83, 0.697, 0.854), (0.83, 0.704, 0.854))),
            ("Llama-3.1-8B --tp 4 --max-running-requests 1000", ((0.807, 0.61, 0.846), (0.819, 0.679, 0.852))),
            ("Qwen3-30B-A3B --tp 8 --attn-dp-size 2", ((0.757, 0.622, 0.824), (0.756, 0.619, 0.824))),
            ("DeepSeek-V2-Lite --tp 4 --attn-dp-size 4", ((0.692, 0.554, 0.796), (0.692, 0.554, 0.796))),
            ("Qwen2.5-VL-7B --chunked-prefill-size 2048", ((0.7836, 0.75132, 0.84635), (0.7836, 0.7576, 0.84635))),
            ("Qwen3-VL-30B-A3B --tp 2", ((0.76571, 0.63994, 0.78883), (0.77125, 0.66121, 0.7916))),
        ):
            for release, fractions in zip(("1.0.1", "0.5.23"), releases, strict=True):
                for card, fraction in zip(("h100", "rtx-4090", "b200"), fractions, strict=True):
                    with self.subTest(line, release=release, card=card):
                        result = inspect(f"{line} --engine sglang-{release} --accelerator {card}")
                        self.assertAlmostEqual(result["plan"]["device"]["utilization"], fraction, places=4)

    def test_the_size_of_the_card_sets_the_default(self):
        # 512 + 1.5 x 2,048 + 128 + 2 x 8 + 8 x 42 MiB, of 12 GiB and what nvidia-smi adds on a 4080.
        result = inspect("Llama-3.2-1B --accelerator rtx-4080 --device-gib 12")
        self.assertAlmostEqual(result["plan"]["device"]["utilization"], 1 - 4064 / (12288 + 432), places=3)


class Budget(unittest.TestCase):
    def test_the_estimate_is_the_fraction_of_what_is_free_less_the_weights(self):
        result = inspect("Llama-3.1-8B --mem-fraction-static 0.7")
        device, ends = result["plan"]["device"], result["summary"]["estimate_range"]
        free = H100 - device["estimated_driver_bytes"] / GIB
        self.assertAlmostEqual(budget(result), 0.7 * free - device["estimated_weight_bytes"] / GIB, places=3)
        self.assertTrue(result["summary"]["budget_is_estimate"])
        self.assertTrue(ends["low"]["budget_bytes"] < result["summary"]["budget_bytes"] < ends["high"]["budget_bytes"])

    def test_each_end_is_the_plan_for_that_budget(self):
        for line in ("Qwen3.5-27B --request-len 512", "Llama-3.1-8B --max-running-requests 50 --request-len 512"):
            result = inspect(line)
            ends, requests = result["summary"]["estimate_range"], []
            for end in (ends["low"], ends["high"]):
                exact = inspect(f"{line} --kv-cache-memory-bytes {end['budget_bytes']}")["summary"]
                self.assertEqual(end["kv_cache_tokens"], exact["kv_cache_tokens"], line)
                requests.append(exact["requests_that_fit"])
            span = " to ".join(map(str, sorted(set(requests))))
            self.assertIn(f"which holds {span} requests", " ".join(result["verdict"]["details"]))

    def test_a_given_budget_is_exact(self):
        for option in ("--kv-cache-memory-bytes 20G", "--available-gib 20"):
            summary = inspect(f"Llama-3.1-8B {option} --mem-fraction-static 0.5")["summary"]
            self.assertEqual((summary["kv_cache_tokens"], summary["budget_is_estimate"]), (20 * GIB // 131072, False))

    def test_a_fixed_budget_names_the_fraction_that_gives_it(self):
        case = Case.parse("Llama-3.1-8B --engine sglang --kv-cache-memory-bytes 20G --explain")
        text = answer("inspect", case, "text")
        self.assertRegex(text, r"Fraction for it +~0\.45")  # (15 + 20) / 78.6

    def test_a_measured_budget_moves_with_the_fraction_and_not_with_the_pools(self):
        then = "--engine sglang --mem-fraction-static 0.8"
        line = f"Llama-3.1-8B {then} --available-gib 47 --measured-with '{then}'"
        for change in ("--kv-cache-dtype fp8_e4m3", "--page-size 64", "--context-length 4096"):
            result = inspect(f"{line} {change}")
            self.assertEqual((budget(result), result["summary"]["budget_is_estimate"]), (47, False), change)
        raised = inspect(f"{line} --mem-fraction-static 0.9")
        self.assertAlmostEqual(budget(raised), 47 + H100 / 10, delta=0.1)
        self.assertTrue(raised["summary"]["budget_is_estimate"])

    def test_a_measured_budget_can_prove_a_larger_card(self):
        self.assertEqual(inspect("Llama-3.1-8B --available-gib 100")["scenario"]["accelerator"], "h200")
        named = inspect("Llama-3.1-8B --available-gib 100 --accelerator h100")
        self.assertEqual(named["summary"]["refusal"], "device_too_small")

    def test_stated_sizes_take_the_place_of_ours(self):
        line = "Llama-3.1-8B --mem-fraction-static 0.8"
        usual = budget(inspect(line))
        self.assertAlmostEqual(budget(inspect(f"{line} --weights-gib 24.96")), usual - 10, delta=0.05)
        self.assertAlmostEqual(budget(inspect(f"{line} --device-gib {H100 - 10}")), usual - 8, delta=0.05)

    def test_every_stage_takes_the_least_budget(self):
        line = "Llama-3.1-8B --pp-size 2 --mem-fraction-static 0.8"
        mixed = inspect(f"{line} --device-gib {H100},40")
        self.assertEqual(len({stage["budget_bytes"] for stage in mixed["plan"]["stages"]}), 1)
        self.assertAlmostEqual(budget(mixed), budget(inspect(f"{line} --device-gib {H100},41")) - 0.8, delta=0.01)

    def test_weights_are_those_of_sglangs_classes(self):
        """The parameters and buffers of the model that SGLang 1.0.1 builds for rank 0."""
        for line, size in (
            ("Llama-3.1-8B --pp-size 2 --rank 0", 8.52),
            ("gemma-3-27b-it --tp 2", 26.99),
            ("Qwen3.5-27B --disable-multimodal", 51.05),
            ("gpt-oss-20b", 13.70),
            ("Nemotron-3-Nano-30B-A3B --accelerator b200", 60.71),
            ("Qwen3-30B-A3B --tp 8 --attn-dp-size 4", 8.00),
            ("Llama-3.1-8B --tp 2 --attn-dp-size 2", 7.48),
            ("Llama-4-Scout-17B-16E --tp 8", 30.10),
        ):
            self.assertAlmostEqual(weights(line) / size, 1, delta=0.016, msg=line)


class Reserve(unittest.TestCase):
    def test_usual_servers_surely_start(self):
        for line in (
            "Llama-3.1-8B",
            "Llama-3.1-8B --accelerator rtx-4090",
            "Llama-3.1-8B --accelerator b200",
            "gpt-oss-20b --accelerator rtx-4090",
            "Qwen3.5-27B",
            "Qwen3-Next-80B-A3B --tp 4",
            "DeepSeek-V3 --tp 8 --accelerator h200",
            "DeepSeek-V3 --tp 8 --attn-dp-size 8 --accelerator b200",
            "Llama-4-Scout-17B-16E --tp 8 --context-length 1000000",
        ):
            for release in ("1.0.1", "0.5.23"):
                result = inspect(f"{line} --engine sglang-{release}")
                self.assertEqual(
                    (result["summary"]["outlook"], rules(result, "error")), ("starts", set()), (line, release)
                )

    def test_tables_beyond_the_budget_are_no_fault_while_the_reserve_holds_them(self):
        result = inspect("Llama-3.1-8B --kv-cache-memory-bytes 20G")
        self.assertGreater(result["summary"]["allocated_bytes"], 21 * GIB)
        self.assertEqual(rules(result, "error"), set())

    def test_a_table_of_80_gib_does_not_start(self):
        for option in ("", "--kv-cache-memory-bytes 20G", "--available-gib 20"):
            result = inspect(f"Llama-4-Scout-17B-16E --tp 8 {option}")
            summary = result["summary"]
            self.assertEqual((summary["refusal"], summary["outlook"]), ("out_of_memory", "does_not_start"), option)
            self.assertIsNone(result["pool"]["refusal"])
            self.assertIn("over-budget", rules(result, "error"))
            self.assertIn("tables take", result["verdict"]["headline"])

    def test_a_fraction_that_leaves_too_little_is_named(self):
        result = inspect("Llama-3.1-8B --mem-fraction-static 0.99")
        self.assertEqual(result["summary"]["refusal"], "out_of_memory")
        self.assertIn("--mem-fraction-static 0.99 leaves", result["verdict"]["headline"])

    def test_a_higher_fraction_is_named_only_if_it_can_help(self):
        # 15 GiB of weights in the 78.6 that are free.
        self.assertIn("to above ~0.19", json.dumps(inspect("Llama-3.1-8B --mem-fraction-static 0.1")["findings"]))
        result = inspect("DeepSeek-V3")
        self.assertIn("the weights alone take ~", result["verdict"]["headline"])
        self.assertNotIn("Raise", json.dumps(result["findings"]))


if __name__ == "__main__":
    unittest.main()
