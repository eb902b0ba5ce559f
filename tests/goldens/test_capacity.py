"""Requests that fit, against the engine's own scheduler and KVCacheManager; admission.py wrote its answers down."""

import json
import unittest

from asking import ask
from cases import HERE, read_lines

RECORDS = [json.loads(line) for path in sorted(HERE.glob("admission/*.jsonl")) for line in read_lines(path)]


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
