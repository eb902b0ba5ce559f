"""The estimated budget, against published start-up logs."""

import json
import unittest
from statistics import median, quantiles

from asking import MODELS, answer, ask
from oracles.cases import GOLDENS, Case
from program import GIB


def inspect(line, edits=None):
    case = Case.parse(line)
    return ask("inspect", case, MODELS[case.model] | (edits or {}))


def gibibytes(summary):
    ends = summary["estimate_range"]
    return ends["low"]["budget_bytes"] / GIB, summary["budget_bytes"] / GIB, ends["high"]["budget_bytes"] / GIB


PUBLISHED = json.loads((GOLDENS / "budgets/published.json").read_text())


def edited(config, edits):
    nested = {key: edited(config[key], edits[key]) for key in ("text_config", "vision_config") if key in edits}
    return {key: value for key, value in (config | edits | nested).items() if key not in edits or value is not None}


def published_model(name):
    if name not in PUBLISHED["models"]:
        return MODELS[name]
    edits = dict(PUBLISHED["models"][name])
    return edited(published_model(edits.pop("like")), edits)


class PublishedLogs(unittest.TestCase):
    def check_aims(self, name):
        errors, widths, outside = [], [], []
        for run in PUBLISHED[name]:
            case = Case.parse(run["case"])
            low, likely, high = gibibytes(ask("inspect", case, published_model(case.model))["summary"])
            errors.append(abs(likely / run["budget"] - 1))
            widths.append(high - low)
            if not low <= run["budget"] <= high:
                outside.append(f"{run['budget']} is outside {low:.2f} to {high:.2f}: {run['case']}")
        sources = {"/".join(run["source"].split("/")[:5]) for run in PUBLISHED[name]}
        print(
            f"\n{name}: {len(errors)} runs from {len(sources)} repositories; median error {median(errors):.1%},",
            f"9 in 10 within {quantiles(errors, n=10)[-1]:.1%}; {len(errors) - len(outside)} in a range",
            f"of median width {median(widths):.1f} GiB",
            *(f"\n  {line}" for line in outside),
        )
        self.assertLessEqual(median(errors), 0.025)
        self.assertLessEqual(len(outside), len(errors) / 10)
        self.assertLessEqual(median(widths), 3)
        return sources

    def test_the_aims_hold_on_fitted_runs_and_on_others(self):
        self.assertEqual(self.check_aims("fitted") & self.check_aims("held_out"), set())

    def test_the_aims_hold_for_sglang(self):
        self.assertEqual(self.check_aims("sglang_fitted") & self.check_aims("sglang_held_out"), set())

    def test_what_sglang_has_left_after_its_graphs_is_in_the_range(self):
        runs = [run for run in PUBLISHED["sglang_held_out"] if "left" in run]
        self.assertEqual(len(runs), 4)
        for run in runs:
            case = Case.parse(f"{run['case']} --available-gib {run['budget']}")
            free = ask("inspect", case, published_model(case.model))["plan"]["device"]["free_bytes"]
            self.assertTrue(free["least"] <= run["left"] * GIB <= free["most"], (run, free))

    def test_an_extensible_cache_keeps_less_than_it_logs(self):
        (run,) = (run for run in PUBLISHED["held_out"] if "logged" in run)
        case = Case.parse(f"{run['case']} --available-gib {run['logged']}")
        low, _, high = gibibytes(ask("inspect", case, published_model(case.model))["summary"])
        self.assertTrue(low <= run["budget"] <= high < run["logged"], (low, high))

    def test_a_longer_context_can_halve_a_logged_budget(self):
        """https://github.com/vllm-project/vllm/issues/25350: 10.55 GiB at 100,000 tokens, and 5.59 GiB at 221,000."""
        line = "Qwen3-30B-A3B --engine vllm-0.10.2 --kv-cache-dtype fp8 --max-model-len 221000 --available-gib 10.55"
        result = inspect(f"{line} --measured-with '--max-model-len 100000'", {"max_position_embeddings": 262144})
        low, _, high = gibibytes(result["summary"])
        self.assertTrue(low <= 5.59 < 10.55 <= high)
        self.assertEqual(result["summary"]["outlook"], "too_close_to_call")


class Outlook(unittest.TestCase):
    def test_the_verdict_holds_over_the_whole_range(self):
        for model, outlook, words in (
            ("Llama-3.1-8B", "starts", "Starts"),
            ("Llama-3.1-8B --gpu-memory-utilization 0.44", "too_close_to_call", "Too close to call"),
            ("Llama-3.1-8B --accelerator l4", "does_not_start", "Does not start"),
            ("Llama-3.1-8B -tp 3", "does_not_start", "Does not start"),
        ):
            with self.subTest(model):
                result = inspect(model)
                self.assertEqual(result["summary"]["outlook"], outlook)
                self.assertTrue(result["verdict"]["headline"].startswith(words))

    def test_figures_that_follow_from_an_estimate_are_marked(self):
        line = "Llama-3.1-8B --accelerator l4"
        for budget, mark in (("", "~"), ("--available-gib 4 --no-enable-extensible-kv-cache", "")):
            self.assertRegex(inspect(f"{line} {budget}")["verdict"]["headline"], rf"only {mark}\d")
            arithmetic = answer("inspect", f"{line} --max-model-len 4096 {budget} --explain", "text")
            for label in ("Blocks", "Tensor size", "Logged tokens", "Logged concurrency"):
                self.assertRegex(arithmetic.partition("Arithmetic: Blocks")[2], rf"\n  {label} +{mark}\d")
        details = ask("compare", "Llama-3.1-8B --before '--engine vllm-0.19.1'")["verdict"]["details"]
        self.assertRegex(" ".join(details), r"; blocks ~[\d,]+ → ~")

    def test_the_verdict_names_what_keeps_it_from_starting(self):
        self.assertIn("the weights alone take ~", inspect("DeepSeek-V3")["verdict"]["headline"])
        self.assertIn("--max-num-seqs", inspect("Nemotron-3-Nano-30B-A3B --max-num-seqs 1300")["verdict"]["details"][0])

    def test_each_end_is_the_plan_for_that_budget(self):
        for line, option, unit in (
            ("Llama-3.1-8B --engine vllm-0.27.1", "--kv-cache-memory-bytes", 1),
            ("Qwen3-Next-80B-A3B -tp 4", "--kept-gib", 2**30),
            ("gemma-3-27b-it --engine vllm-0.10.2", "--kv-cache-memory-bytes", 1),
        ):
            for end in inspect(line)["summary"]["estimate_range"].values():
                exact = inspect(f"{line} {option} {end['budget_bytes'] / unit:.17g} --device-gib 140")["summary"]
                self.assertIsNone(exact["estimate_range"])
                for key in ("starts", "num_blocks", "kv_cache_tokens", "max_model_len_that_fits"):
                    self.assertEqual(end[key], exact[key], (line, key))

    def test_without_compilation_the_oldest_release_has_no_compile_peak(self):
        line = "Llama-3.1-8B --engine vllm-0.10.2 --max-num-batched-tokens 512 --max-num-seqs 1"
        compiled = gibibytes(inspect(line)["summary"])
        for flag in ("--enforce-eager", "-O0"):
            eager = gibibytes(inspect(f"{line} {flag}")["summary"])
            self.assertGreater(eager[0], compiled[0], flag)
            self.assertEqual(eager[1:], compiled[1:], flag)

    def test_a_logged_budget_is_exact_until_the_engine_would_profile_again(self):
        then = "--engine vllm-0.19.1 --max-model-len 8192"
        line = f"Llama-3.1-8B {then} --available-gib 50 --measured-with '{then}'"
        for change in ("", "--kv-cache-dtype fp8", "--block-size 32", "--max-num-batched-tokens 8192"):
            self.assertEqual(inspect(f"{line} {change}")["summary"]["budget_bytes"], 50 * GIB, change)
        for change in ("--max-model-len 4096", "--max-num-seqs 8", "-tp 2", "-pp 2", "--engine vllm"):
            self.assertTrue(inspect(f"{line} {change}")["summary"]["budget_is_estimate"], change)
        # A twentieth more of the card's 79.18 GiB.
        raised = inspect(f"{line} --gpu-memory-utilization 0.95")["summary"]
        self.assertAlmostEqual(gibibytes(raised)[1], 50 + 79.18 / 20, places=3)


if __name__ == "__main__":
    unittest.main()
