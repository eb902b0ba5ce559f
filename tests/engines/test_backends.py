"""The choice of backend in releases and on cards without goldens, with values from the engine's source."""

import unittest

from asking import NIXL, ask

SMALL = "--max-model-len 8192 --max-num-seqs 16 --kv-cache-memory-bytes 20G"


def inspect(line, minor):
    return ask("inspect", f"{line} {SMALL} --engine vllm-0.{minor}.0")


def backends(line, *minors):
    return [inspect(line, minor)["plan"]["backend"] for minor in minors]


def refusals(line, *minors):
    return [inspect(line, minor)["summary"]["refusal"] for minor in minors]


class Cuda(unittest.TestCase):
    def test_a_cache_named_bfloat16_has_a_backend_from_0_15(self):
        self.assertEqual(refusals("Llama-3.2-1B --kv-cache-dtype bfloat16", 14, 15), ["backend_unsupported", None])

    def test_flashinfer_runs_sinks_on_sm120_before_hopper(self):
        line = "gpt-oss-20b --attention-backend FLASHINFER --accelerator"
        self.assertEqual(refusals(f"{line} rtx-pro-6000", 27, 28), ["backend_unsupported", None])
        self.assertEqual(refusals(f"{line} h100", 29, 30), ["backend_unsupported", None])

    def test_flashinfer_mla_splits_a_context_from_0_25(self):
        line = "DeepSeek-V2-Lite -tp 2 -dcp 2 --accelerator b200"
        self.assertEqual(refusals(line, 24, 25), ["dcp_unsupported", None])


class Rocm(unittest.TestCase):
    def test_rocm_attn_leads_even_with_aiter_from_0_19(self):
        line = "Llama-3.2-1B VLLM_ROCM_USE_AITER=1 --accelerator mi300x"
        self.assertEqual(backends(line, 18, 19), ["AITER FlashAttention", "ROCm attention"])

    def test_aiter_flash_attention_runs_sinks_from_0_23(self):
        line = "gpt-oss-20b VLLM_ROCM_USE_AITER=1 --accelerator mi300x"
        self.assertEqual(backends(line, 22, 23), ["AITER unified attention", "AITER FlashAttention"])

    def test_aiter_unified_prefers_64_tokens_from_0_19(self):
        self.assertEqual(inspect("gpt-oss-20b --accelerator mi300x", 19)["summary"]["block_size"], 64)

    def test_images_are_left_to_triton_from_0_32(self):
        line = "gemma-3-27b-it --accelerator mi300x"
        self.assertEqual(backends(line, 31, 32), ["ROCm attention", "Triton"])
        self.assertEqual(backends(f"{line} {NIXL}", 31, 32), ["AITER unified attention", "Triton"])


class Connectors(unittest.TestCase):
    def test_nixl_keeps_the_hybrid_manager_from_0_18(self):
        line = f"gpt-oss-20b {NIXL} --no-disable-hybrid-kv-cache-manager"
        self.assertEqual(refusals(line, 17, 18), ["flags_conflict", None])


if __name__ == "__main__":
    unittest.main()
