"""The estimate's terms beside the weights, against the sizes of the tensors that the worker allocates."""

import unittest

from asking import ask
from program import GIB

LLAMA_LOGITS = 128256 * 4 / GIB  # One request's, in float32.


def budget(line):
    return ask("inspect", line)["summary"]["budget_bytes"] / GIB


def beside_weights(line):
    return ask("inspect", line)["plan"]["device"]["estimated_activation_bytes"] / GIB


def width(line):
    ends = ask("inspect", line)["summary"]["estimate_range"]
    return (ends["high"]["budget_bytes"] - ends["low"]["budget_bytes"]) / GIB


class Peak(unittest.TestCase):
    def test_the_sampler_keeps_fewer_copies_once_it_no_longer_sorts(self):
        for variable, release, copies in (
            ("", "0.16.0", 9.5),
            ("VLLM_USE_FLASHINFER_SAMPLER=1", "0.16.0", 3.5),
            ("", "0.19.1", 3.5),
        ):
            line = f"Llama-3.1-8B {variable} --engine vllm-{release} --max-num-seqs"
            freed = budget(f"{line} 1024") - budget(f"{line} 2048")
            self.assertAlmostEqual(freed, copies * 1024 * LLAMA_LOGITS, places=3, msg=line)

    def test_a_cold_compile_holds_a_second_embedding_table(self):
        line = "Qwen2.5-7B-Instruct --engine vllm-0.17.1 --accelerator a100 --max-num-seqs 8"
        table = 152064 * 3584 * 2 / GIB
        batch_in_mlp = 2048 * (4 * 3584 + 3 * 18944) * 2 / GIB
        self.assertAlmostEqual(budget(f"{line} --enforce-eager") - budget(line), table - batch_in_mlp, delta=0.02)

    def test_latent_attention_is_profiled_with_a_chunk_of_context(self):
        line = "DeepSeek-V3 --engine vllm-0.19.1 --accelerator h200 -tp 8 --max-num-seqs 8 --max-model-len"
        chunk = (65536 - 8 * 4096) * 16 * 256 * 2 / GIB
        self.assertAlmostEqual(beside_weights(f"{line} 8192") - beside_weights(f"{line} 4096"), chunk, places=3)

    def test_the_encoder_follows_the_largest_item_unless_it_is_skipped(self):
        line = "Qwen2.5-VL-7B --engine vllm-0.19.1 --max-num-seqs 8 --max-num-batched-tokens 2048 --max-model-len"
        # Its longest video grows with the context, by a frame of 16,384 tokens at a time.
        one, two, three = (beside_weights(f"{line} {frames * 16384}") for frames in (1, 2, 3))
        self.assertGreater(two - one, 65536 * 3 * 3420 * 2 / GIB)
        self.assertAlmostEqual(three - two, two - one, places=3)
        self.assertLess(beside_weights(f"{line} 49152 --skip-mm-profiling"), 1)

    def test_only_model_runner_v2_leaves_the_towers_off_later_stages(self):
        def later_weights(runner):
            line = f"Qwen2.5-VL-7B --engine vllm-0.33.0 -pp 2 VLLM_USE_V2_MODEL_RUNNER={runner}"
            return ask("inspect", line)["plan"]["stages"][1]["account"]["weight_bytes"] / GIB

        tower = 32 * (4 * 1280 * 1280 + 3 * 1280 * 3420) * 2 / GIB
        self.assertAlmostEqual(later_weights(0) - later_weights(1), tower, delta=0.15)


class Graphs(unittest.TestCase):
    def test_they_count_only_where_the_worker_estimates_them(self):
        for model, flags, default, when_asked in (
            ("Qwen2.5-7B-Instruct", "--engine vllm-0.17.1", False, False),
            ("Qwen2.5-7B-Instruct", "--engine vllm-0.19.1", False, True),
            ("Qwen2.5-7B-Instruct", "--engine vllm-0.21.0", True, True),
            ("Qwen2.5-7B-Instruct", "--engine vllm-0.21.0 --enforce-eager", False, False),
            ("Qwen2.5-7B-Instruct", "--engine vllm-0.21.0 --accelerator mi300x", False, False),
            ("Qwen3-30B-A3B", "--engine vllm-0.26.0 --accelerator mi300x", True, True),
            ("Qwen2.5-7B-Instruct", "--engine vllm-0.26.0", False, False),  # The second runner estimates none yet.
            ("Qwen2.5-7B-Instruct", "--engine vllm-0.29.0", True, True),
        ):
            off, on = (budget(f"{model} VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS={value} {flags}") for value in "01")
            self.assertEqual((budget(f"{model} {flags}") < off, on < off), (default, when_asked), flags)

    def test_every_spelling_of_the_largest_graph_counts(self):
        line = "Llama-3.1-8B --engine vllm-0.29.0"
        spellings = (
            "--max-cudagraph-capture-size 16",
            "--cudagraph-capture-sizes 16 8",
            "--compilation-config '{\"cudagraph_capture_sizes\": [1, 16]}'",
            "--compilation-config.max_cudagraph_capture_size 16",
        )
        budgets = {budget(f"{line} {flags}") for flags in spellings}
        self.assertEqual(len(budgets), 1)
        self.assertGreater(budgets.pop(), budget(line))

    def test_a_bad_value_is_named(self):
        for line, name in (
            ("Llama-3.1-8B --cudagraph-capture-sizes many", "--cudagraph-capture-sizes"),
            ("Qwen3-30B-A3B VLLM_MOE_DP_CHUNK_SIZE=0 --engine vllm-0.19.1", "VLLM_MOE_DP_CHUNK_SIZE"),
        ):
            with self.assertRaisesRegex(AssertionError, f"kvatlas: {name}: expected"):
                budget(line)


class Experts(unittest.TestCase):
    WIDE = "--accelerator h200 -ep -dp 32"
    ROW = 7168 * 2 / GIB  # One token of DeepSeek-V3.

    def test_gathered_tokens_fill_the_workspace_up_to_a_chunk(self):
        def more(release, variable=""):
            line = f"DeepSeek-V3 {variable} --engine vllm-{release} --accelerator h200 -ep -dp"
            return beside_weights(f"{line} 32") - beside_weights(f"{line} 16")

        tokens = 16 * 8192
        in_and_out, in_experts = 2 * tokens * self.ROW, tokens * 8 * 2 * self.ROW
        self.assertAlmostEqual(more("0.19.1"), in_and_out + in_experts, places=2)
        self.assertAlmostEqual(more("0.17.1"), in_and_out, places=2)
        unchunked = more("0.17.1", "VLLM_ENABLE_FUSED_MOE_ACTIVATION_CHUNKING=0")
        self.assertAlmostEqual(unchunked, in_and_out + in_experts, places=2)

    def test_low_latency_kernels_follow_their_chunk_and_not_the_ranks(self):
        flags = "--engine vllm-0.19.1 --all2all-backend deepep_low_latency"
        usual = beside_weights(f"DeepSeek-V3 {self.WIDE} {flags}")
        self.assertAlmostEqual(beside_weights(f"DeepSeek-V3 {self.WIDE} {flags} -dp 16"), usual, places=3)
        # For 256 experts: four RDMA buffers, what arrives, the output, and the activation.
        half = 256 * 128 * (6 * self.ROW + 2048 * 2 / GIB)
        halved = beside_weights(f"DeepSeek-V3 VLLM_MOE_DP_CHUNK_SIZE=128 {self.WIDE} {flags}")
        self.assertAlmostEqual(usual - halved, half, places=2)
        self.assertLess(width(f"DeepSeek-V3 {self.WIDE} {flags}"), 12)

    def test_deep_gemm_sizes_one_of_its_two_workspaces_for_fp8(self):
        line = "DeepSeek-V3 --accelerator h200 -tp 8 --max-num-batched-tokens 8192 --engine"
        one_byte_each = 8192 * 8 * 7168 / GIB
        saved = beside_weights(f"{line} vllm-0.30.0") - beside_weights(f"{line} vllm-0.31.0")
        self.assertAlmostEqual(saved, one_byte_each, places=3)

    def test_the_variable_names_the_backend_until_the_flag_replaces_it(self):
        for release, is_read in (("0.13.0", True), ("0.19.1", False)):
            line = f"{self.WIDE} --engine vllm-{release}"
            by_variable = budget(f"DeepSeek-V3 VLLM_ALL2ALL_BACKEND=deepep_low_latency {line}")
            by_flag = budget(f"DeepSeek-V3 {line} --all2all-backend deepep_low_latency")
            self.assertEqual(by_variable == by_flag, is_read)

    def test_high_throughput_kernels_take_only_their_own_tokens(self):
        line = f"{self.WIDE} --engine vllm-0.29.0"
        routed = f"{line} --all2all-backend deepep_high_throughput"
        spread = beside_weights(f"DeepSeek-V3 VLLM_RANDOMIZE_DP_DUMMY_INPUTS=1 {routed}")
        self.assertLess(spread, beside_weights(f"DeepSeek-V3 {routed}"))
        self.assertLess(beside_weights(f"DeepSeek-V3 {routed}"), beside_weights(f"DeepSeek-V3 {line}") / 2)


class ExtensibleCache(unittest.TestCase):
    LINE = "Llama-3.2-1B --engine vllm-0.35.0 --max-num-seqs 16"

    def test_the_margin_takes_only_what_the_utilisation_does_not_leave(self):
        def at(utilization):
            return budget(f"{self.LINE} --gpu-memory-utilization {utilization}")

        self.assertAlmostEqual(at(0.9) - at(0.8), 79.18 / 10, places=3)
        self.assertAlmostEqual(at(1), at(0.99), places=3)
        self.assertAlmostEqual(at(1), budget(self.LINE), places=3)

    def test_the_margin_is_larger_on_rocm(self):
        def margin(card, gib, release="0.35.0"):
            line = f"{self.LINE} --accelerator {card} --engine vllm-{release}"
            return budget(f"{line} --gpu-memory-utilization 0.5") + gib / 2 - budget(line)

        self.assertGreater(margin("h100", 79.18), 1)
        self.assertAlmostEqual(margin("mi300x", 191.98) - margin("h100", 79.18), 2, places=3)
        self.assertAlmostEqual(margin("mi300x", 191.98, "0.36.0") - margin("h100", 79.18, "0.36.0"), 1, places=3)


class Tpu(unittest.TestCase):
    def test_the_budget_is_what_the_weights_leave(self):
        for flags in ("", "--max-num-seqs 8 --max-num-batched-tokens 8192"):
            result = ask("inspect", f"gemma-3-1b-it --engine tpu --accelerator tpu-v5e --max-model-len 512 {flags}")
            weights = result["plan"]["device"]["estimated_weight_bytes"]
            self.assertAlmostEqual((result["summary"]["budget_bytes"] + weights) / GIB, 15.75 * 0.92, places=3)


if __name__ == "__main__":
    unittest.main()
