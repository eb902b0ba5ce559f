"""Requests that fit, against the engine's own scheduler and KVCacheManager; admission.py and running.py asked them."""

import json
import unittest

from asking import answer, ask
from oracles.cases import GOLDENS, read_answers

RECORDS = read_answers("admission")

RUNS = read_answers("running")
DIFFERENCES = json.loads((GOLDENS / "running/differences.json").read_text())


def agrees(count, running):
    """Within a tenth or one request, and never more than one above."""
    return min(0.9 * running, running - 1) <= count <= running + 1


class Running(unittest.TestCase):
    def test_requests_that_fit_are_those_that_the_scheduler_runs(self):
        known = {name: why for why, names in DIFFERENCES.items() for name in names}
        loads = [(record, load) for record in RUNS for load in record["loads"]]
        self.assertGreaterEqual(len(loads), 400)
        for record, load in loads:
            name = f"{record['engine']} {record['case'].split()[0]} {load['length']} in {load['num_blocks']}"
            with self.subTest(name, case=record["case"]):
                sizes = f"--request-len {load['length']} --num-gpu-blocks-override {load['num_blocks']}"
                result = ask("inspect", f"{record['case']} --engine {record['engine']} {sizes}")
                count = result["summary"]["requests_that_fit"]
                self.assertEqual(count, result["capacity"]["requests"])
                # A known difference is an expected failure, on the side that its reason says.
                why = known.pop(name, None)
                self.assertEqual(agrees(count, load["requests"]), why is None, (count, load["requests"], why))
                if why:
                    self.assertEqual(count > load["requests"], why.startswith("Above"), why)
        self.assertEqual(known, {})


class Users(unittest.TestCase):
    # Five groups with a window of 512 and one with full attention, in blocks of 64 tokens.
    WINDOWS = (
        "gemma-3-1b-it --hf-overrides '{\"num_hidden_layers\":6}' --engine vllm-0.35.0 --max-model-len 8192 "
        "--kv-cache-memory-bytes 1G --num-gpu-blocks-override 3001"
    )

    def test_the_ledger_is_of_the_requests_that_fit(self):
        result = ask("inspect", self.WINDOWS)
        # Each keeps 128 + 5 x 9 blocks, and a prompt of 8,042 tokens needs 5 x (126 - 9) more.
        self.assertEqual(result["summary"]["requests_that_fit"], (3000 - 585) // 173)
        # A window's 9 blocks hold 8 blocks of tokens. The other ids are shared out alike.
        held, empty = 13 * 173 + 585, 13 * 5
        self.assertAlmostEqual(result["ledger"]["kv"] / 65536, 3000 * (held - empty) / held, delta=0.5)

    def test_a_file_that_records_no_scheduling_shows_what_it_recorded(self):
        result = ask("inspect", self.WINDOWS)
        del result["pool"]["scheduling"]
        for group in result["groups"]:
            del group["demand"]["reach_tokens"]
        for buffer in result["buffers"]:
            del buffer["uncovered"]
        reopened = ask("inspect", "saved", config=result)
        self.assertEqual(reopened["summary"]["requests_that_fit"], 3000 // (128 * 6))

    def test_an_upgrade_that_runs_as_many_is_no_loss(self):
        # From 0.26 the start-up check counts two batches, but a running request keeps what it did.
        line = "gpt-oss-20b --max-model-len 32768 --kv-cache-memory-bytes 20G"
        both = ask("compare", f"{line} --before '--engine vllm-0.24.0' --after '--engine vllm-0.27.1'")
        before, after = (both[side]["summary"] for side in ("before", "after"))
        self.assertGreater(after["needed_bytes"], 1.1 * before["needed_bytes"])
        self.assertEqual(after["requests_that_fit"], before["requests_that_fit"])
        self.assertNotIn("tokens_kept", json.dumps(both["changes"]["needed_bytes"]))

    def test_the_packed_strategy_counts_alike(self):
        packed = ask("inspect", f"{self.WINDOWS} --strategy packed")["summary"]
        self.assertEqual((packed["num_blocks"], packed["requests_that_fit"]), (3001, 13))

    def test_the_lowest_cap_on_running_requests_is_named(self):
        line = "Llama-3.2-1B --engine vllm-0.35.0 --kv-cache-memory-bytes 8G --request-len 512 --max-num-seqs 64"
        for flags, words in {
            "": "--max-num-seqs lets 64 run",
            "--max-num-active-seqs 20": "--max-num-active-seqs lets 20 run",
            "-dp 2 --max-num-queued-reqs 30": "--max-num-queued-reqs lets 15 run on each",
        }.items():
            with self.subTest(flags):
                self.assertIn(words, " ".join(answer("inspect", f"{line} {flags}", "text").split()))

    def test_scheduler_flags_that_the_engine_refuses(self):
        line = "Llama-3.2-1B --max-model-len 4096 --max-num-seqs 64 --engine"
        for flags, refusal in {
            "vllm-0.35.0 --max-num-active-seqs 64 --long-prefill-token-threshold 4096": None,
            "vllm-0.35.0 --max-num-active-seqs 65": "flags_conflict",
            "vllm-0.35.0 --long-prefill-token-threshold 4097": "flags_conflict",
            "vllm-0.24.0 --long-prefill-token-threshold 4097": None,
        }.items():
            with self.subTest(flags):
                self.assertEqual(ask("inspect", f"{line} {flags}")["summary"]["refusal"], refusal)
        with self.assertRaisesRegex(AssertionError, "--watermark: expected"):
            ask("inspect", f"{line} vllm-0.35.0 --watermark 1")


class Admission(unittest.TestCase):
    def test_blocks_and_requests_are_the_managers(self):
        loads = [(record, load) for record in RECORDS for load in record.get("loads", [])]
        self.assertGreaterEqual(len(loads), 100)
        for record, load in loads:
            with self.subTest(record["case"], engine=record["engine"], length=load["length"]):
                result = ask("inspect", f"{record['case']} --engine {record['engine']} --request-len {load['length']}")
                capacity = result["capacity"]
                self.assertEqual(result["summary"]["num_blocks"], record["num_blocks"])
                for key in ("peak_blocks", "decoding_blocks"):
                    self.assertEqual(sorted(group[key] for group in capacity["groups"]), sorted(load[key]), key)
                # Chunked attention and aligned state hold their most only in passing, and kvatlas counts that most.
                passes = any(
                    group["kind"] == "chunked_local" or (group["kind"] == "mamba" and group["demand"]["passing_blocks"])
                    for group in result["groups"]
                )
                check = self.assertLessEqual if passes else self.assertEqual
                check(capacity["at_prefill_peak"], load["admitted_at_peak"])
                check(capacity["while_decoding"], load["admitted_decoding"])

    def test_the_hosts_cache_is_the_connectors(self):
        records = [record for record in RECORDS if "host" in record]
        self.assertTrue(records)
        for record in records:
            with self.subTest(record["case"]):
                host = ask("inspect", f"{record['case']} --engine {record['engine']}")["plan"]["host_cache"]
                self.assertEqual((host["bytes"], host["distinct_tokens"]), tuple(record["host"].values()))


class Costs(unittest.TestCase):
    def test_a_dense_model_pays_by_the_token_and_its_log_is_a_capacity(self):
        line = "Llama-3.1-8B --engine vllm-0.10.2 --max-model-len 8192 --available-gib 4 --request-len 20"
        capacity = ask("inspect", line)["capacity"]
        (group,) = capacity["groups"]
        self.assertEqual((group["fixed_bytes"], group["bytes_per_token"]), (0, 32 * 2 * 8 * 128 * 2))
        self.assertEqual(group["slots_used"], 20 / 32)
        self.assertTrue(capacity["logged_tokens_are_capacity"])

    def test_state_is_a_fixed_cost_and_the_log_is_no_capacity(self):
        capacity = ask("inspect", "Qwen3-Next-80B-A3B --engine vllm-0.10.2 -tp 4 --available-gib 4")["capacity"]
        costs = sorted((group["fixed_bytes"], group["bytes_per_token"]) for group in capacity["groups"])
        # 12 layers in a group; a token is K and V of one head of 256, and a state's page is as large as 272 tokens.
        self.assertEqual(costs, [(0, 12 * 1024), *[(12 * 272 * 1024, 0)] * 3])
        self.assertFalse(capacity["logged_tokens_are_capacity"])


if __name__ == "__main__":
    unittest.main()
