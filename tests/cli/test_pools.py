"""SGLang's pools and tables, through allocation, the ledger, findings, reports, saved files and gates."""

import json
import re
import unittest

from program import GIB, ProgramTest, compare, finding, golden_config, inspect, into, output, rules, run

# SGLang's own answer for Qwen3.5-27B and 20 GiB, and what a token and a state take in its 16 and 48 layers.
TOKENS, SLOTS, REQUESTS = 173_395, 64, 12
TOKEN = 16 * 2 * 4 * 256 * 2
SLOT = 48 * (10_240 * 3 * 2 + 48 * 128 * 128 * 4)

SMALL = "--context-length 512 --max-running-requests 4 --max-total-tokens 1024 --kv-cache-memory-bytes 2G"
PLANS = {
    "plain": "Qwen3-0.6B",
    "sliding": "gpt-oss-20b --page-size 16",
    "state": "Qwen3-Next-80B-A3B --tp 8 --max-mamba-cache-size 5",
    "latent": "DeepSeek-V2-Lite",
    "sparse": "DeepSeek-V3.2 --tp 8 --accelerator b200",
    "fp4": "Qwen3-0.6B --accelerator b200 --kv-cache-dtype nvfp4",
    "draft": "Qwen3-Next-80B-A3B --tp 8 --max-mamba-cache-size 5 --speculative-algorithm NEXTN",
    "stage": "gpt-oss-20b --pp-size 5 --rank 1",
    "compressed": "DeepSeek-V4-Flash --tp 8 --max-total-tokens 8192",
    "arena": "gpt-oss-20b --enable-unified-memory",
    "no tokens": "mamba-2.8b-hf --max-mamba-cache-size 3",
}


class Pools(ProgramTest):
    def words(self, line, defaults=""):
        model, *flags = line.split()
        config = self.write(golden_config(model), f"{model}.json")
        return [config, "--engine", "sglang-1.0.1", *defaults.split(), *flags]

    def plan(self, line):
        return inspect(*self.words(line))

    def test_every_kind_is_allocated_verified_and_reopened(self):
        for kind, line in PLANS.items():
            with self.subTest(kind):
                saved = self.folder / "saved.json"
                output("inspect", *self.words(line, SMALL), "--allocate", "host", "--verify", "-o", saved)
                result = json.loads(saved.read_text())
                allocated = result["summary"]["allocated_bytes"]
                self.assertEqual(rules(result, "error"), set())
                self.assertEqual(sum(result["ledger"].values()), allocated)
                self.assertEqual(sum(buffer["size"] for buffer in result["buffers"]), allocated)
                self.assertTrue(all(buffer["address"] for buffer in result["buffers"]))
                self.assertEqual(result["verification"]["corrupted_blocks"], 0)
                if kind != "compressed":  # Its buffers end with rows that no id reaches.
                    self.assertEqual(result["verification"]["bytes_checked"], allocated - result["ledger"]["tables"])
                self.assertEqual(any(view.get("overlaps_itself") for view in result["views"]), kind == "draft")
                self.assertEqual(inspect(saved), result)

    def test_no_report_speaks_of_blocks_or_in_another_engines_flags(self):
        foreign = re.compile(
            r"vllm|\bblocks?\b|collides|--max-model-len|--max-num-|--gpu-memory-util|--block-size", re.I
        )
        for kind, line in PLANS.items():
            files = [self.folder / f"report.{ending}" for ending in ("txt", "md", "svg", "html")]
            output("inspect", *self.words(line), "--explain", *into(files))
            for file in files:
                with self.subTest(kind, format=file.suffix):
                    text = re.sub(r"<(script|style)\b.*?</\1>|<[^>]*>", " ", file.read_text(), flags=re.S)
                    self.assertIn("Tables", text)
                    self.assertEqual(foreign.findall(text), [])

    def test_full_states_strand_tokens(self):
        result = self.plan("Qwen3.5-27B --kv-cache-memory-bytes 20G --request-len 4096")
        ledger = result["ledger"]
        self.assertEqual(result["summary"]["requests_that_fit"], REQUESTS)
        self.assertEqual((ledger["kv"], ledger["state"]), (REQUESTS * 4096 * TOKEN, REQUESTS * 5 * SLOT))
        self.assertEqual(ledger["stranded"], (TOKENS - REQUESTS * 4096) * TOKEN)
        self.assertEqual(ledger["unused"], TOKEN + (SLOTS + 1 - REQUESTS * 5) * SLOT)
        stranded = finding(result, "stranded-pool")
        self.assertEqual((stranded["severity"], stranded["bytes"]), ("warning", ledger["stranded"]))
        self.assertIn("state pool takes 46.8% of the cache, and its 64 slots serve 12 requests", stranded["message"])
        self.assertIn("Raise --mamba-full-memory-ratio", stranded["advice"])

    def test_long_requests_strand_states(self):
        result = self.plan("Qwen3.5-27B --kv-cache-memory-bytes 20G --request-len 100000")
        self.assertEqual(result["ledger"]["stranded"], (SLOTS - 2 * 5) * SLOT)  # One request, and a shorter one.
        self.assertIn("Lower --mamba-full-memory-ratio", finding(result, "stranded-pool")["advice"])

    def test_default_plans_pass_the_strictest_gate(self):
        for line in ["Llama-3.1-8B", "gpt-oss-20b", "Qwen3.5-27B --tp 2", "DeepSeek-V2-Lite", "mamba-2.8b-hf"]:
            with self.subTest(line):
                done = run("inspect", *self.words(line), "--fail-on", "warning", "--min-requests", 1)
                self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_gates_go_by_the_pool_that_is_full_first(self):
        words = self.words("Qwen3.5-27B --kv-cache-memory-bytes 20G --request-len 256")
        self.assertEqual(run("inspect", *words, "--min-requests", REQUESTS).returncode, 0)
        self.assertEqual(run("inspect", *words, "--min-requests", REQUESTS + 1).returncode, 1)
        self.assertIn("stranded-pool", run("inspect", *words, "--fail-on", "warning").stderr)

    def test_the_cap_that_sizes_a_pool_is_named_as_the_limit(self):
        result = self.plan("gpt-oss-20b --disable-radix-cache --max-running-requests 8")
        self.assertIn("the most that --max-running-requests allows", result["verdict"]["headline"])
        self.assertIn("Raise --max-running-requests", finding(result, "stranded-pool")["advice"])

    def test_tables_are_over_budget_only_past_the_reserve(self):
        fitting = inspect("sample:sglang-request-table", "--context-length", 131_072)
        self.assertGreater(fitting["summary"]["allocated_bytes"], fitting["summary"]["budget_bytes"] + GIB)
        self.assertEqual(rules(fitting, "error"), set())
        result = inspect("sample:sglang-request-table")
        self.assertEqual(rules(result, "error"), {"does-not-start", "over-budget"})
        self.assertEqual(finding(result, "oversized-table")["bytes"], 2049 * (10_485_760 + 1) * 4)

    def test_a_draft_that_is_not_charged(self):
        line = "Qwen3.5-27B --tp 2 --kv-cache-memory-bytes 20G"
        self.assertNotIn("uncharged-memory", rules(self.plan(line)))
        result = self.plan(f"{line} --speculative-algorithm NEXTN")
        one_layer = result["summary"]["kv_cache_tokens"] * 2 * 2 * 256 * 2
        self.assertEqual(finding(result, "uncharged-memory")["bytes"], one_layer)
        charged = self.plan("DeepSeek-V3 --tp 8 --accelerator h200 --speculative-algorithm EAGLE")
        self.assertNotIn("uncharged-memory", rules(charged))

    def test_a_model_without_tokens_leaves_their_share_unspent(self):
        result = self.plan("mamba-2.8b-hf --kv-cache-memory-bytes 20G")
        self.assertAlmostEqual(finding(result, "unspent-budget")["bytes"] / (20 * GIB), 1 / 1.9, places=2)
        self.assertIn("Raise --max-total-tokens", finding(result, "stranded-pool")["advice"])
        self.assertEqual(result["ledger"]["state"], 3 * 64 * 5120 * (3 * 2 + 16 * 4))  # The one request that fits.

    def test_a_cap_on_tokens_leaves_budget_unspent(self):
        line = "Llama-3.1-8B --kv-cache-memory-bytes 20G --context-length 4096 --max-total-tokens"
        unspent = finding(self.plan(f"{line} 8192"), "unspent-budget")
        self.assertEqual(unspent["bytes"], 20 * GIB - (8192 + 1) * 32 * 4096)
        self.assertNotIn("unspent-budget", rules(self.plan(f"{line} 1000000")))

    def test_a_stage_with_fewer_layers_leaves_budget_unspent(self):
        result = self.plan("Llama-3.1-8B --pp-size 3 --kv-cache-memory-bytes 11G")  # 10, 11 and 11 layers
        self.assertIn("leaves budget unspent: 1023.96 MiB on rank 0", " ".join(result["verdict"]["details"]))

    def test_an_arena_strands_nothing_but_what_the_cap_leaves(self):
        line = "gpt-oss-20b --enable-unified-memory --kv-cache-memory-bytes 20G --request-len 8000"
        self.assertNotIn("stranded", self.plan(line)["ledger"])
        capped = finding(self.plan(f"{line} --max-running-requests 4"), "stranded-pool")
        self.assertEqual(capped["title"], "The limit on running requests leaves part of the arena idle")

    def test_compare_names_the_change_between_releases(self):
        def causes(line, before, after):
            config, _, _, *flags = self.words(f"{line} --kv-cache-memory-bytes 17G")
            sides = ["--before", f"--engine sglang-{before}", "--after", f"--engine sglang-{after}"]
            changes = compare(config, *flags, *sides)["changes"]
            return [rule["rule"] for rule in changes["rules"]]

        tables = ["decode-ahead", "sampling-params-pool"]
        self.assertEqual(causes("Llama-3.1-8B", "0.5.23", "1.0.1"), tables)
        compiled = causes("Llama-3.1-8B --enable-torch-compile", "0.5.23", "1.0.1")
        self.assertEqual(compiled, ["split-kv-for-compile", *tables])
        self.assertEqual(causes("Llama-3.1-8B --enable-torch-compile", "1.0.1", "0.5.23"), compiled[::-1])
        self.assertEqual(causes("llava-1.5-7b-hf", "0.5.23", "1.0.1"), ["clip-vision-class"])

    def test_nothing_is_kept_for_each_page(self):
        def size(tokens):
            line = f"gpt-oss-20b --kv-cache-memory-bytes 900G --device-gib 2000 --max-total-tokens {tokens}"
            return [len(run("inspect", *self.words(line), "--format", form).stdout) for form in ("json", "html")]

        for few, many in zip(size(200_000), size(10_000_000), strict=True):
            self.assertLess(many, 1.2 * few)


if __name__ == "__main__":
    unittest.main()
