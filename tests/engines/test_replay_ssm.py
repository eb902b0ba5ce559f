"""ReplaySSM, 8-bit state and the retention interval, beyond the layouts that the goldens hold."""

import unittest

from asking import answer, ask

# One Mamba 2 layer, of 64 heads of 64 in 8 groups with a state size of 128, and one attention layer.
SMALL = (
    """Nemotron-3-Nano-30B-A3B --hf-overrides '{"num_hidden_layers": 2, "hybrid_override_pattern": "M*"}' """
    "--max-model-len 1024 --max-num-seqs 2 --kv-cache-memory-bytes 12M"
)
QUANTIZED = f"{SMALL} --engine vllm-0.36.0 --use-replayssm --mamba-backend flashinfer --mamba-ssm-cache-dtype int8"


def states(result):
    return [(view["role"], view["dtype"], view["shape"][1:]) for view in result["views"] if view["layer"] == 0]


class Replay(unittest.TestCase):
    def test_each_tensor_has_its_role_also_in_a_saved_file(self):
        ring = 16 + 1
        expected = [
            ("conv", "bfloat16", [3, 64 * 64 + 2 * 8 * 128]),
            ("ssm", "int8", [64, 64, 128]),
            ("ssm_scale", "float32", [64, 64]),
            ("replay", "bfloat16", [64, ring, 64]),
            ("replay", "bfloat16", [8, ring, 128]),
            ("replay", "float32", [64, ring]),
            ("replay", "int32", [2]),
        ]
        result = ask("inspect", QUANTIZED)
        self.assertEqual(states(result), expected)
        self.assertEqual(states(ask("inspect", "saved", config=result)), expected)

    def test_every_block_is_intact_on_real_memory(self):
        for strategy in ("", "--strategy packed"):
            with self.subTest(strategy):
                text = answer("inspect", f"{QUANTIZED} {strategy} --allocate host --verify", "text")
                self.assertIn("every block is intact", " ".join(text.split()))

    def test_no_connector_moves_the_rings(self):
        for flag in ("--use-replayssm", ""):
            text = " ".join(answer("transfer", f"{SMALL} {flag}", "text").split())
            self.assertEqual("does not move a state that is replayed" in text, bool(flag))

    def test_an_older_release_rejects_the_new_values(self):
        for flag in ("--mamba-ssm-cache-dtype fp8", "--kv-cache-dtype nvfp4_swa_fp8"):
            with self.subTest(flag):
                result = ask("inspect", f"{SMALL} --engine vllm-0.35.0 {flag}")
                self.assertEqual(result["summary"]["refusal"], "flag_rejected")


class Retention(unittest.TestCase):
    def test_the_variable_counts_until_the_flag_replaces_it(self):
        # gpt-oss has a sliding window, in blocks of 16 tokens; Llama has none.
        for model, interval, release, refusal in (
            ("gpt-oss-20b", 1024, "0.24.0", None),
            ("gpt-oss-20b", 1000, "0.24.0", "flags_conflict"),
            ("gpt-oss-20b", 1000, "0.22.1", None),
            ("gpt-oss-20b", 1000, "0.32.0", None),
            ("Llama-3.2-1B", 0, "0.24.0", "flags_conflict"),
            ("Llama-3.2-1B", 0, "0.29.0", None),
        ):
            line = f"{model} VLLM_PREFIX_CACHE_RETENTION_INTERVAL={interval} --engine vllm-{release}"
            with self.subTest(line):
                self.assertEqual(ask("inspect", f"{line} --kv-cache-memory-bytes 20G")["summary"]["refusal"], refusal)


if __name__ == "__main__":
    unittest.main()
