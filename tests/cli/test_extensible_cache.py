"""The extensible cache: addresses for the logged budget, and memory for the kept one."""

import json
import shlex
import unittest

from program import MIB, ProgramTest, connector, inspect, notes, output, rules, transfer

LLAMA = "sample:Llama-3.1-8B"  # 32 layers with pages of 256 KiB: a block takes 8 MiB, and a granule holds 8 pages.
BOTH = ["--available-gib", 24.01, "--kept-gib", 20.3]  # 3,073 blocks are reserved, and 2,598 would fit unrounded.
SMALL = [LLAMA, "--hf-overrides", '{"num_hidden_layers": 2}', "--max-model-len", 256, "--block-size", 48]
START = (
    "INFO [utils.py:253] non-default args: {'model': 'acme/llama'}\n"
    "INFO [core.py:100] Initializing a V1 LLM engine (v0.36.0) with config: model='acme/llama', device_config=cuda\n"
    "INFO [gpu_worker.py:375] Available KV cache memory: 24.01 GiB\n"
)


def offsets(result):
    return [view["offset_bytes"] for view in result["views"]]


def doubts_offsets(result):
    return "offsets" in notes(result)


class Budgets(ProgramTest):
    def test_offsets_follow_the_logged_budget_and_blocks_the_kept_one(self):
        result = inspect(LLAMA, *BOTH)
        self.assertEqual(offsets(result), [770 * MIB * layer for layer in range(32)])
        self.assertEqual(result["summary"]["num_blocks"], 2592)
        self.assertEqual(result["summary"]["allocated_bytes"], 2592 * 8 * MIB)
        self.assertEqual(result["buffers"][0]["size"], 32 * 770 * MIB)
        self.assertEqual((rules(result), result["torch"], doubts_offsets(result)), ({"shortest-hit"}, None, False))
        self.assertEqual(inspect(*shlex.split(result["command"])[2:])["views"], result["views"])

    def test_one_budget_leaves_the_other_an_estimate(self):
        logged, kept = inspect(LLAMA, *BOTH[:2]), inspect(LLAMA, *BOTH[2:])
        self.assertEqual((offsets(logged)[1], logged["summary"]["budget_is_estimate"]), (770 * MIB, True))
        self.assertEqual((kept["summary"]["num_blocks"], doubts_offsets(kept)), (2592, True))

    def test_a_logged_budget_that_the_margin_takes_is_not_blamed_on_the_weights(self):
        verdict = inspect(LLAMA, "--available-gib", 0.5)["verdict"]
        self.assertIn("the margin", verdict["headline"])
        self.assertNotIn("weights", " ".join([verdict["headline"], *verdict["details"]]))

    def test_state_blocks_are_checked_against_the_reservation(self):
        # A block takes 12 pages of 320 KiB: 3 GiB hold 819 of them, and 4 GiB hold 1,092.
        words = ["sample:Qwen3-Next-80B-A3B", "-tp", 4, "--max-model-len", "4K", "--max-num-seqs=1024", "--kept-gib", 3]
        self.assertEqual(inspect(*words, "--available-gib", 3.5)["summary"]["refusal"], "too_few_state_blocks")
        self.assertIsNone(inspect(*words, "--available-gib", 4)["summary"]["refusal"])

    def test_the_advice_of_either_check_is_enough_for_the_second(self):
        # One request and the null block are 2,049 blocks, which map 2,056. 15.05 GiB keep 1,920.
        for logged in (15.05, 17):
            result = inspect(LLAMA, "--available-gib", logged, "--kept-gib", 15.05)
            refusal = result["findings"][0]
            self.assertIn(f"--max-model-len {1919 * 64} or less", refusal["advice"])
            self.assertEqual(refusal["bytes"], 2056 * 8 * MIB - int(15.05 * 2**30))


class Logs(ProgramTest):
    def read(self, more):
        result = inspect("-", "--model", LLAMA, input=START + more)
        self.assertNotIn("prediction-mismatch", rules(result))
        return result

    def test_a_log_gives_both_budgets(self):
        result = self.read("INFO [extensible_kv_cache.py:546] Extended KV cache to 2592 blocks (20.25 GiB).\n")
        self.assertEqual(result["views"], inspect(LLAMA, *BOTH)["views"])
        self.assertFalse(doubts_offsets(result))

    def test_a_count_that_fills_no_granule_is_kept(self):
        result = self.read("INFO [extensible_kv_cache.py:546] Extended KV cache to 2595 blocks (20.31 GiB).\n")
        self.assertEqual((result["summary"]["num_blocks"], doubts_offsets(result)), (2595, True))
        self.assertEqual(result["summary"]["allocated_bytes"], 2600 * 8 * MIB)

    def test_a_refusal_after_warm_up_is_reproduced(self):
        result = self.read(
            "ValueError: To serve at least one request with the model's max seq len (131072), (16.0 GiB KV cache is "
            "needed, which is larger than the available KV cache memory (14.99 GiB). Based on the available memory, "
            "the estimated maximum model length is 122816.\n"
        )
        self.assertEqual((result["summary"]["refusal"], result["summary"]["num_blocks"]), ("not_enough_memory", 1920))


class Memory(ProgramTest):
    # Pages of 192 KiB. 21 MiB map 5 granules for each layer, which hold 53 of them.
    WORDS = (*SMALL, "--available-gib", 0.25, "--kept-gib", 21 / 1024)

    def test_only_the_granules_are_allocated(self):
        result = inspect(*self.WORDS, "--allocate", "host", "--verify")
        self.assertEqual((result["summary"]["num_blocks"], result["summary"]["allocated_bytes"]), (53, 20 * MIB))
        self.assertEqual(result["ledger"]["alignment_padding"], 20 * MIB - 2 * 53 * 192 * 1024)
        self.assertEqual(sum(filter(None, result["ledger"].values())), 20 * MIB)
        self.assertEqual((rules(result), result["verification"]["corrupted_blocks"]), ({"shortest-hit"}, 0))
        self.assertLess(result["allocation"]["measured_drop_bytes"], 32 * MIB)

    def test_blocks_are_verified_and_moved_in_every_layout(self):
        words = [*SMALL, "--available-gib", 0.25, "--kept-gib", 0.07, "--attention-backend", "TRITON_ATTN"]
        for layout in ("LBNHC", "LBHNC", "LHBNC", "BLHNC", "BLNHC", "BHLNC"):
            with self.subTest(layout):
                result = inspect(*words, f"VLLM_KV_CACHE_LAYOUT={layout}", "--allocate", "host", "--verify")
                checked = result["summary"]["num_blocks"] * 2 * 192 * 1024
                self.assertEqual(result["verification"]["bytes_checked"], checked)
                self.assertEqual(result["verification"]["corrupted_blocks"], 0)
        # Only here do the views reach over unmapped addresses.
        output("transfer", *words, "VLLM_KV_CACHE_LAYOUT=LHBNC", "--allocate", "host")

    def test_a_connector_registers_no_unmapped_address(self):
        result = transfer(*self.WORDS, *connector(), "--enable-extensible-kv-cache")
        self.assertEqual(len(result["buffers"][0]["segments"]), 2)
        self.assertEqual([each["bytes"] for each in result["transfer"]["registered"]], result["buffers"][0]["segments"])

    def test_packed_needs_no_reservation(self):
        result = inspect(*self.WORDS, "--strategy", "packed")
        self.assertEqual(result["buffers"][0]["unmapped"], [])
        self.assertLessEqual(result["summary"]["allocated_bytes"], 21 * MIB)

    def test_it_reopens_whole(self):
        result = inspect(*self.WORDS)
        self.assertEqual(len(result["buffers"][0]["unmapped"]), 2)
        self.assertEqual(inspect("-", input=json.dumps(result)), result)


if __name__ == "__main__":
    unittest.main()
