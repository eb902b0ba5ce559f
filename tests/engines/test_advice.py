"""`kvatlas advise` keeps its promises. FieldReports runs only when named, as it needs the reference answers."""

import csv
import io
import json
import random
import sys
import unittest
from xml.etree import ElementTree

from asking import answer, ask
from expected_failures import matching_answers
from oracles.cases import ROOT, Case, read_lines
from program import GIB, SHARED, SKIPPED


def applied(case, edit):
    """Drops, sets and appends, as a user would in a shell."""
    kept, drops = [], False
    for word in case.flags:
        if word.startswith("-") and not word[1].isdigit():
            drops = word.partition("=")[0] in edit["remove"]
        if not drops:
            kept.append(word)
    variables = {name: value for name, value in case.variables.items() if name not in edit["remove"]}
    return Case(case.model, variables | edit["env"], kept + edit["flags"])


def holding(document, flag):
    return [each for each in document["advice"] if f" {flag} " in f" {' '.join(each['flags'])} "]


class AdviceTest(unittest.TestCase):
    def advise(self, case, config=None):
        """Also checks that each suggestion gives what it promises."""
        case = Case.parse(case) if isinstance(case, str) else case
        document = ask("advise", case, config)
        for edit in document["advice"] + document["layouts"][:1] + document["layouts"][1:][-1:]:
            self.assertEqual(ask("inspect", applied(case, edit), config)["summary"], edit["summary"], edit)
        for suggestion in document["advice"]:
            self.assertTrue(suggestion["summary"]["starts"] and suggestion["price"], suggestion)
        return document

    def rescue(self, case, config=None):
        document = self.advise(case, config)
        self.assertFalse(document["summary"]["starts"])
        self.assertEqual(document["advice"][0]["summary"]["outlook"], "starts")
        return document


class Promises(AdviceTest):
    def test_every_suggestion_gives_the_summary_that_it_promises(self):
        draw = random.Random(8)
        records = matching_answers("layouts/*", "rocm/*", "plugins/*")
        records = [record for record in records if record.get("refusal") != "model_unsupported"]
        suggestions = 0
        for record in draw.sample(records, 60):
            case = Case.parse(f"{record['case']} --engine {record['engine']}")
            if draw.random() < 0.7:
                budget = draw.choice([[], ["--available-gib", str(draw.choice([0.5, 3.18, 40]))]])
                case = applied(case, {"remove": ["--kv-cache-memory-bytes"], "env": {}, "flags": budget})
            case.flags.extend(draw.choice([[], [], ["--request-len", "1500"]]))
            strategy = draw.choice([[], [], [], ["--strategy", "packed"]])
            case.flags.extend([] if record["engine"].startswith("tpu") else strategy)  # It may have two pools.
            with self.subTest(case):
                suggestions += len(self.advise(case)["advice"])
        self.assertGreater(suggestions, 100)

    def test_a_tpu_is_packed_only_with_one_pool(self):
        flags = "--engine tpu-0.32.0 --strategy packed --kv-cache-memory-bytes"
        self.assertTrue(self.advise(f"Llama-3.1-8B --max-model-len 8192 {flags} {4 * GIB}")["summary"]["starts"])
        with self.assertRaisesRegex(AssertionError, "packed needs one pool of blocks"):
            self.advise(f"granite-4.0-h-tiny {flags} {20 * GIB}")

    def test_gains_are_in_requests_and_the_largest_comes_first(self):
        document = self.advise("Qwen3-Next-80B-A3B -tp 4 --request-len 2048")
        requests = [each["load"]["requests"] for each in document["advice"]]
        self.assertEqual(requests, sorted(requests, reverse=True))
        self.assertGreater(requests[-1], document["summary"]["requests_that_fit"])
        self.assertTrue(holding(document, "--no-enable-prefix-caching"))

    def test_a_logged_budget_stays_exact_only_where_the_engine_would_not_profile_again(self):
        document = self.advise("Llama-3.1-8B --engine vllm-0.19.1 --max-model-len 8192 --available-gib 20")
        (fp8,) = holding(document, "--kv-cache-dtype fp8")
        self.assertEqual(fp8["load"]["requests"], (20 * GIB // (16 * 65536) - 1) // 512)
        self.assertFalse(fp8["summary"]["budget_is_estimate"])
        for flag in ("--gpu-memory-utilization", "--max-model-len"):
            self.assertTrue(holding(document, flag)[0]["summary"]["budget_is_estimate"], flag)
        self.assertIn("--accelerator", document["search"]["doubt"])

    def test_moving_the_weights_removes_a_fixed_budget(self):
        document = self.advise("Qwen2.5-7B-Instruct -tp 2 --kv-cache-memory-bytes=4G")
        self.assertEqual(len(document["layouts"]), 3)
        for layout in document["layouts"]:
            self.assertEqual("--kv-cache-memory-bytes" in layout["remove"], not layout["is_present"])

    def test_what_the_card_cannot_run_is_not_suggested(self):
        line = "Llama-3.1-8B --engine vllm-0.10.2 --max-model-len 4096 --available-gib 4 --accelerator"
        self.assertTrue(holding(self.advise(f"{line} h100"), "--kv-cache-dtype fp8"))
        self.assertFalse(holding(self.advise(f"{line} a100"), "--kv-cache-dtype fp8"))

    def test_what_fails_only_after_the_plan_is_not_suggested(self):
        latent = "DeepSeek-V3 -tp 8 -dcp 8 --available-gib 40 --engine"
        self.assertFalse(holding(self.advise(f"{latent} vllm-0.24.0"), "--kv-cache-dtype fp8"))
        self.assertTrue(holding(self.advise(f"{latent} vllm-0.27.1"), "--kv-cache-dtype fp8"))
        for engine, splits in (("vllm-0.24.0", False), ("vllm-0.27.1", True)):
            layouts = ask("advise", f"Qwen3-Next-80B-A3B -tp 4 --engine {engine}")["layouts"]
            self.assertEqual(any(each["dcp"] > 1 for each in layouts), splits)

    def test_compare_counts_the_engines_as_the_advice_does(self):
        line = "Llama-3.1-8B -tp 2 --max-model-len 8192 --kv-cache-memory-bytes 4G --after '-tp 1 -dp 4'"
        self.assertIn(
            "12 requests of 8,192 tokens over its 4 engines in place of 7", ask("compare", line)["verdict"]["headline"]
        )

    def test_it_says_when_the_scheduler_is_the_limit(self):
        line = "Llama-3.1-8B --max-num-seqs 64 --request-len"
        self.assertIn("lets 64 of", self.advise(f"{line} 256")["search"]["scheduler"])
        self.assertIsNone(self.advise(f"{line} 32768")["search"]["scheduler"])

    def test_every_format_gives_the_flags(self):
        case = Case.parse("Llama-3.1-8B --max-model-len 8192 --kv-cache-memory-bytes 4G")
        for form in ("text", "md", "html"):
            self.assertIn("--kv-cache-dtype fp8", answer("advise", case, form), form)
        self.assertIn("--kv-cache-dtype fp8", "".join(ElementTree.fromstring(answer("advise", case, "svg")).itertext()))
        rows = csv.DictReader(io.StringIO(answer("advise", case, "csv")))
        self.assertEqual([row["requests"] for row in rows if row["add"].endswith("--kv-cache-dtype fp8")], ["7"])


class Starting(AdviceTest):
    def test_one_flag_leads_if_one_is_enough(self):
        # The first is https://github.com/vllm-project/vllm/issues/49878.
        for line, flag in (
            (
                "gemma-4-31B --engine vllm-0.26.0 --max-model-len 262144 --max-num-batched-tokens 32768 "
                "--kv-cache-memory-bytes 49G --device-gib 140",
                "--max-num-batched-tokens",
            ),
            ("Llama-3.1-8B --accelerator l4", "--max-model-len"),
            ("Llama-3.1-8B -tp 3", "--tensor-parallel-size"),
            ("Qwen3-Next-80B-A3B -tp 4 --max-model-len 4096 --kv-cache-memory-bytes 1G", "--max-num-seqs"),
            (
                "Qwen3-Next-80B-A3B -tp 4 --engine ascend-pr3007 --max-model-len 32K --kv-cache-memory-bytes 8G",
                "--engine",
            ),
        ):
            with self.subTest(line):
                self.assertEqual(self.rescue(line)["advice"][0]["flags"][::2], [flag])

    def test_flags_are_combined_if_none_is_enough(self):
        line = "Llama-3.1-8B --engine vllm-0.19.1 --accelerator l4 --max-model-len 100000 --gpu-memory-utilization 0.8"
        kept = [each for each in self.rescue(line)["advice"] if each["summary"]["max_model_len"] > 50000]
        self.assertLessEqual({"--kv-cache-dtype", "--quantization"}, set(kept[0]["flags"]))

    def test_flags_come_before_cards(self):
        # 51 GiB of weights on 47, of which fp8 leaves 28.
        advice = self.rescue("Qwen3.5-27B -tp 2 --accelerator rtx-4090")["advice"]
        self.assertEqual(advice[0]["cards"], 2)
        self.assertIn("--quantization", advice[0]["flags"])
        self.assertEqual([each["cards"] for each in advice], sorted(each["cards"] for each in advice))

    def test_towers_can_be_left_out(self):
        self.assertTrue(
            holding(self.advise("Qwen2.5-VL-7B --accelerator l4 --max-model-len 4096"), "--language-model-only")
        )

    def test_an_upgrade_drops_the_flags_that_the_release_lacks(self):
        line = "gemma-3-27b-it -tp 4 --engine vllm-0.10.2 --swap-space 4 --max-model-len 8192"
        upgrades = holding(self.advise(line), "--engine")
        self.assertTrue(upgrades)
        for upgrade in upgrades:
            self.assertEqual(upgrade["remove"], ["--swap-space"])

    def test_more_cards_stay_tensor_parallel_only_within_a_node(self):
        first = self.rescue("DeepSeek-V3 -tp 8")["advice"][0]
        self.assertEqual(first["flags"], ["--pipeline-parallel-size", "2", "--decode-context-parallel-size", "8"])

    def test_faults_that_hide_each_other_are_all_mended_and_nothing_else_is_touched(self):
        line = (
            "starcoder2-3b --engine vllm-0.27.1 --attention-backend FLASHINFER -tp 3 --dtype float32 --max-num-seqs 8"
        )
        first = self.rescue(line)["advice"][0]
        self.assertEqual((len(first["remove"]), first["flags"]), (1, ["--tensor-parallel-size", "2"]))

    def test_one_card_gets_a_likely_context_where_none_is_sure(self):
        line = "Llama-3.1-8B --engine vllm-0.27.1 --accelerator l4 --device-gib 10.5 --gpu-memory-utilization 0.95"
        line += " --quantization fp8 --kv-cache-dtype fp8 --max-num-seqs 16 --enforce-eager"
        last = self.advise(line)["advice"][-1]
        self.assertEqual((last["cards"], last["flags"][::2]), (1, ["--max-model-len"]))
        self.assertTrue(last["gain"].startswith("Too close to call"))

    def test_no_suggestion_adds_to_one_that_is_enough(self):
        advice = self.advise("Nemotron-3-Nano-30B-A3B --request-len 4096")["advice"]
        self.assertEqual(len([each for each in advice if "--max-num-seqs" in each["flags"]]), 1)

    def test_a_yarn_recipe_that_a_release_refuses_is_told_what_it_lacks(self):
        yarn = {"rope_scaling": {"rope_type": "yarn", "factor": 2.0, "original_max_position_embeddings": 131072}}
        line = "Llama-3.1-8B --max-model-len 256K --kv-cache-memory-bytes 40G --hf-overrides"
        self.assertIn("must raise max_position_embeddings", json.dumps(ask("inspect", f"{line} '{json.dumps(yarn)}'")))
        yarn["max_position_embeddings"] = 262144
        self.assertTrue(ask("inspect", f"{line} '{json.dumps(yarn)}'")["summary"]["starts"])

    def test_a_context_that_fits_itself_needs_no_rescue(self):
        document = self.advise("Llama-3.1-8B --accelerator l4 --max-model-len auto")
        self.assertEqual(document["search"]["goal"], "more_requests")


class Layouts(AdviceTest):
    def test_deepseek_is_told_of_its_eightfold_copy(self):
        document = self.advise("DeepSeek-V3 -tp 8 --accelerator h200 --engine vllm-0.19.1 --available-gib 48")
        layouts = {tuple(each[axis] for axis in ("tp", "pp", "dp", "dcp")): each for each in document["layouts"]}
        now = layouts[8, 1, 1, 1]
        self.assertEqual(now["copies"], 8)
        self.assertAlmostEqual(now["duplicated_bytes"] / GIB, 7 * 48, delta=0.1)
        self.assertAlmostEqual(now["load"]["distinct_tokens"], 48 * GIB / (61 * 576 * 2), delta=128)
        self.assertIn("stored 8 times", document["search"]["copies"])
        for split, name in (((8, 1, 1, 8), "tp 8 + dcp 8"), ((1, 1, 8, 1), "dp 8"), ((1, 8, 1, 1), "pp 8")):
            self.assertIn(name, document["search"]["copies"])
            self.assertEqual((layouts[split]["copies"], layouts[split]["duplicated_bytes"]), (1, 0))
            self.assertGreater(layouts[split]["load"]["distinct_tokens"], now["load"]["distinct_tokens"])
        self.assertEqual(document["advice"][0]["flags"][:2], ["--decode-context-parallel-size", "8"])


class Sizing(AdviceTest):
    def test_no_split_of_fewer_cards_holds_the_load(self):
        for model, card, requests, length in (
            ("Llama-3.1-8B", "l4", 40, 8192),
            ("Qwen3-30B-A3B", "h100", 80, 32768),
            ("DeepSeek-V3", "b200", 100, 32768),
        ):
            line = f"{model} --accelerator {card} --request-len {length}"
            case = Case.parse(line)
            first, *others = ask("advise", f"{line} --target-requests {requests}")["advice"]
            with self.subTest(line):
                for each in (first, *others):
                    self.assertEqual(ask("inspect", applied(case, each))["summary"], each["summary"])
                self.assertGreaterEqual(first["load"]["fewest_requests"], requests)
                # The table of layouts tries every split, so it is a search by brute force.
                for cards in range(1, first["cards"]):
                    layouts = ask("advise", f"{line} --max-model-len {length} -pp {cards}")["layouts"]
                    self.assertLess(max((each["load"] or {}).get("fewest_requests", 0) for each in layouts), requests)

    def test_a_load_that_nothing_holds_gets_no_advice(self):
        document = ask("advise", "gpt2-large --target-requests 5 --request-len 2048")
        self.assertEqual(document["advice"], [])
        self.assertIn("may not take requests that long", document["search"]["outcome"])


class Captures(unittest.TestCase):
    def capture(self, name):
        return json.loads((ROOT / "tests/captures" / f"{name}.json").read_text())

    def test_a_captures_budget_and_settings_drive_the_advice(self):
        capture, case = self.capture("vllm-0.35.0-sliding"), Case("", {}, [])
        document = ask("advise", case, capture)
        self.assertTrue(holding(document, "--kv-cache-dtype fp8"))
        for each in document["advice"]:
            self.assertEqual(ask("inspect", applied(case, each), capture)["summary"], each["summary"])

    def test_a_crash_that_the_plan_does_not_explain_gets_no_promise(self):
        document = ask("advise", Case("", {}, []), self.capture("vllm-0.10.2-crash"))
        self.assertEqual(document["search"]["goal"], "unexplained_failure")
        self.assertTrue(all(each["gain"].startswith("If it starts") for each in document["advice"]))
        self.assertFalse(holding(document, "0.95"))


class Logs(AdviceTest):
    def advise_log(self, name):
        return self.advise("log --model sample:Llama-3.1-8B", (ROOT / "tests/source/logs" / f"{name}.log").read_text())

    def test_a_log_that_finds_too_little_memory_gets_advice_that_starts(self):
        for name in ("too-long", "negative-budget"):
            document = self.advise_log(name)
            self.assertEqual(
                (document["search"]["goal"], document["advice"][0]["summary"]["outlook"]), ("start", "starts")
            )

    def test_a_log_with_stages_keeps_its_promises(self):
        self.assertTrue(holding(self.advise_log("ray-pipeline"), "--kv-cache-dtype fp8"))

    def test_no_edit_is_taken_to_mend_a_failure_outside_the_plan(self):
        for name in ("other-failure", "device-in-use", "weights-do-not-fit"):
            self.assertEqual(self.advise_log(name)["advice"], [], name)
        first = self.advise_log("graphs-do-not-fit")["advice"][0]
        self.assertEqual(first["flags"][:2], ["--gpu-memory-utilization", "0.85"])
        self.assertTrue(first["gain"].startswith("If it starts"))


class FieldReports(AdviceTest):
    def test_each_failed_start_gets_advice_that_starts(self):
        releases = {None: "vllm-0.10.2", "0.15.2rc1.dev93": "vllm-0.15.1", "0.11.0rc": "ascend-pr3007"}
        checked = 0
        for report in map(json.loads, read_lines(SHARED / "reference/field-reports.jsonl")):
            given, observed = report["given"], report["observed"]
            utilization = observed.get("out_of_memory_at_utilization")
            if not report["model"] or (observed.get("starts", True) and not utilization):
                continue
            flags = [*report["args"], "--engine", releases.get(report["version"], f"vllm-{report['version']}")]
            flags += ["--available-gib", str(given["available_gib"])] if "available_gib" in given else []
            flags += ["--gpu-memory-utilization", str(utilization)] if utilization else []
            config = json.loads((SHARED / "configs" / report["model"] / "config.json").read_text())
            # Two reports are of a checkpoint that takes longer requests than the config that stands in for it.
            if report["model"] == "Qwen3-30B-A3B":
                config["max_position_embeddings"] = 262144
            with self.subTest(report["id"]):
                self.rescue(Case(report["model"], given.get("env", {}), flags), config)
            checked += 1
        self.assertEqual(checked, 5)


if __name__ == "__main__":
    if "FieldReports" in sys.argv and not (SHARED / "reference/field-reports.jsonl").exists():
        sys.exit(SKIPPED)
    unittest.main(defaultTest=["Promises", "Starting", "Layouts", "Sizing", "Captures", "Logs"])
