"""Refusals and reservations that the oracle cannot answer, with values from the engine's source or from arithmetic."""

import json
import math
import unittest

from asking import MODELS, NIXL, ask, warnings
from oracles.cases import GOLDENS, ROOT, Case
from program import GIB, MIB, golden_config, run, sample_config

SMALL = "--max-model-len 8192 --max-num-seqs 16 --kv-cache-memory-bytes 20G"
LLAMA = f"Llama-3.2-1B {SMALL}"
EXPANDABLE = "expandable_segments:True"


def inspect(line):
    return ask("inspect", line)


def refusal(line):
    return inspect(line)["summary"]["refusal"]


def batch(line):
    return inspect(line)["plan"]["max_num_batched_tokens"]


class RejectedFlags(unittest.TestCase):
    def test_a_flag_value_or_spelling_is_rejected_just_outside_its_releases(self):
        for flags, takes, rejects in [
            ("--swap-space 4", "0.17.1", "0.18.0"),
            ("--swap 4", "0.17.1", "0.18.0"),
            ("--disable-log-requests", "0.16.0", "0.17.1"),
            ("--structured-outputs-config.backend xgrammar", "0.11.0", "0.10.2"),
            ("--attention-backend FLASHINFER", "0.13.0", "0.12.0"),
            ("--language-model", "0.17.1", "0.16.0"),
            ("--mamba-cache-mode all", "0.31.0", "0.32.0"),
            ("--max-model-len auto", "0.14.1", "0.13.0"),
            ("--block-size 512", "0.18.1", "0.17.1"),
            ("--kv-cache-dtype int8_per_token_head", "0.20.1", "0.19.1"),
            ("-cc.cudagraph_mode NONE", "0.12.0", "0.11.2"),
            ("--disable-prefix-caching", "0.33.0", "0.32.0"),
            ("--quant fp8", "0.21.0", "0.22.1"),
        ]:
            with self.subTest(flags):
                self.assertIsNone(refusal(f"{LLAMA} {flags} --engine vllm-{takes}"))
                self.assertEqual(refusal(f"{LLAMA} {flags} --engine vllm-{rejects}"), "flag_rejected")

    def test_the_layout_is_drawn_without_the_flags_and_each_is_named(self):
        result = inspect(f"{LLAMA} --swap-space 4 --task generate")
        self.assertEqual(result["buffers"], inspect(LLAMA)["buffers"])
        self.assertIn("--swap-space", result["pool"]["refusal"]["message"])
        self.assertIn("--runner", json.dumps(result["plan"]["notes"]))
        self.assertEqual(result["plan"]["skipped_flags"], [])

    def test_the_old_form_of_a_limit_is_rejected(self):
        self.assertEqual(refusal(f"Qwen2.5-VL-7B {SMALL} --limit-mm-per-prompt image=2,video=1"), "flag_rejected")

    def test_a_parser_that_is_not_known_only_gives_a_warning(self):
        for engine, flags in [
            ("vllm-0.99.0", "--swap-space 4"),
            ("vllm-0.18.0rc1", "--swap-space 4"),
            ("ascend-0.26.0rc1", "--swap-space 4"),
            ("ascend-pr3760", "--enable-dbo"),
        ]:
            with self.subTest(engine):
                result = inspect(f"{LLAMA} {flags} --engine {engine}")
                self.assertIsNone(result["summary"]["refusal"])
                self.assertIn(flags.split()[0], warnings(result))

    def test_a_run_that_started_is_not_refused_for_its_keys_or_a_command_beside_its_log(self):
        log = (ROOT / "tests/source/logs/extensible.log").read_text()
        model = sample_config("Llama-3.1-8B")
        with_key = log.replace("'max_model_len': 8192}", "'max_model_len': 8192, 'swap_space': 4}")
        without_keys = "".join(line for line in log.splitlines(True) if "non-default args" not in line)
        self.assertNotEqual(with_key, log)
        for text in (with_key, f"vllm serve acme/llama --swap-space 4 --max-num-seqs 7\n{without_keys}"):
            result = ask("inspect", Case("", {}, ["--model", str(model)]), config=text)
            self.assertEqual((result["summary"]["refusal"], warnings(result).count("swap")), (None, 0))
        self.assertEqual(result["plan"]["max_num_seqs"], 7)


class Batches(unittest.TestCase):
    def test_an_aligned_block_must_fit_in_the_batch_from_0_17_to_0_26(self):
        line = f"Qwen3.5-27B {SMALL} --enable-prefix-caching --max-num-batched-tokens"
        self.assertEqual(inspect(f"{line} 784 --engine vllm-0.17.1")["summary"]["block_size"], 784)
        for release, tokens, name in [
            ("0.17.1", 784, None),
            ("0.17.1", 783, "batch_too_small"),
            ("0.26.0", 783, "batch_too_small"),
            ("0.27.1", 783, None),
        ]:
            self.assertEqual(refusal(f"{line} {tokens} --engine vllm-{release}"), name, release)
        self.assertIsNone(refusal(f"Qwen3-Next-80B-A3B {SMALL} -tp 4 --enable-prefix-caching --engine vllm-0.16.0"))

    def test_gemma_4s_video_is_refused_until_the_default_batch_is_raised(self):
        line = f"gemma-4-26B-A4B {SMALL} --accelerator a100"
        self.assertEqual(refusal(f"{line} --engine vllm-0.21.0"), "batch_too_small")
        self.assertIsNone(refusal(f"{line} --engine vllm-0.21.0 --limit-mm-per-prompt.video 0"))
        self.assertIsNone(refusal(f"{line} --engine vllm-0.21.0 --language-model-only"))
        self.assertEqual(batch(f"{line} --engine vllm-0.22.1"), 32 * (70 + 8))
        changes = ask("compare", f"{line} --before='--engine vllm-0.21.0' --after='--engine vllm-0.22.1'")["changes"]
        self.assertIn("batch-holds-item", [rule["rule"] for rule in changes["rules"]])

    def test_whispers_audio_must_fit_in_what_its_requests_can_fill(self):
        """Its default batch is at most 448 tokens for each request, and a clip has 1,500."""
        line = "whisper-tiny --kv-cache-memory-bytes 20G --max-num-seqs"
        self.assertEqual((refusal(f"{line} 3"), refusal(f"{line} 4")), ("batch_too_small", None))

    def test_a_size_that_the_processor_sets_is_marked_as_assumed(self):
        line = f"Qwen2.5-VL-7B {SMALL} --disable-chunked-mm-input"
        result = inspect(line)
        self.assertEqual(result["summary"]["refusal"], "batch_too_small")
        self.assertIn("16,384", warnings(result))
        smaller = inspect(f"{line} --mm-processor-kwargs.max_pixels {1024 * 28 * 28}")
        self.assertEqual((smaller["summary"]["refusal"], warnings(smaller)), (None, ""))

    def test_low_latency_experts_have_a_small_default_batch_from_0_20(self):
        line = f"Qwen3-30B-A3B {SMALL} -dp 4 -ep --all2all-backend deepep_low_latency"
        self.assertEqual((batch(f"{line} --engine vllm-0.19.1"), batch(line)), (8192, 256))


class Budgets(unittest.TestCase):
    def budget(self, line):
        return inspect(line)["summary"]["budget_bytes"]

    def test_the_api_servers_share_comes_off_a_multimodal_models_budget(self):
        self.assertEqual(self.budget(f"Qwen2.5-VL-7B {SMALL} --mm-ipc-gpu-memory-gb 2.5"), 17.5 * GIB)
        self.assertEqual(self.budget(f"{LLAMA} --mm-ipc-gpu-memory-gb 2.5"), 20 * GIB)
        self.assertEqual(refusal(f"Qwen2.5-VL-7B {SMALL} --mm-ipc-gpu-memory-gb 20"), "not_enough_memory")
        decoding = f"Qwen2.5-VL-7B {SMALL} --media-io-kwargs.video.backend pynvvideocodec --api-server-count 3"
        self.assertEqual(self.budget(decoding), 20 * GIB - 3 * (2 * 128 * MIB + int(1.8 * GIB)))

    def test_an_fp8_cache_is_not_advised_where_the_chip_has_none(self):
        for engine, is_advised in [("vllm", True), ("ascend-0.35.0rc1", False)]:
            refused = inspect(f"Llama-3.2-1B --kv-cache-memory-bytes 1G --engine {engine}")["pool"]["refusal"]
            self.assertEqual(refused["name"], "not_enough_memory")
            self.assertEqual("fp8" in refused["advice"], is_advised)

    def test_limits_of_zero_are_text_only_once_they_cover_every_input(self):
        text = self.budget("Qwen3.5-27B --language-model-only")
        self.assertEqual(self.budget("""Qwen3.5-27B --limit-mm-per-prompt '{"image":0,"video":{"count":0}}'"""), text)
        self.assertLess(self.budget("Qwen3.5-27B --limit-mm-per-prompt.image 0"), text)

    def test_a_connector_can_rule_out_the_extensible_cache(self):
        for flags, utilization in [
            ("", 1),
            (NIXL, 0.92),
            (f"{NIXL} --enable-extensible-kv-cache", 1),
            (NIXL.replace("Nixl", "Mooncake"), 1),
            (NIXL.replace("Nixl", "Mooncake") + " --accelerator mi300x", 0.92),
            (NIXL.replace("Nixl", "LMCacheMP"), 0.92),
            (
                NIXL.replace("Nixl", "Mooncake").replace("}", ',"kv_connector_extra_config":{"custom_mem_pool":1}}'),
                0.92,
            ),
        ]:
            self.assertEqual(inspect(f"Llama-3.2-1B {flags}")["plan"]["device"]["utilization"], utilization, flags)


class BatchInvariance(unittest.TestCase):
    def test_before_0_20_a_backend_is_forced_or_must_be_named(self):
        line = f"Llama-3.2-1B VLLM_BATCH_INVARIANT=1 {SMALL} --accelerator b200"
        self.assertEqual(inspect(f"{line} --engine vllm-0.11.2")["plan"]["backend"], "FlashAttention")
        self.assertEqual(refusal(f"{line} --engine vllm-0.19.1"), "backend_unsupported")
        self.assertIsNone(refusal(f"{line} --engine vllm-0.19.1 --attention-backend TRITON_ATTN"))


class Allocators(unittest.TestCase):
    def expands(self, variables, flags=""):
        return inspect(f"Llama-3.2-1B {variables} {SMALL} {flags}")["torch"]["expandable_segments"]

    def test_a_pool_that_can_be_unmapped_lets_a_connector_pass(self):
        line = f"Llama-3.2-1B PYTORCH_CUDA_ALLOC_CONF={EXPANDABLE} {SMALL}"
        for flags, name in [
            (f"{NIXL} --engine vllm-0.20.1", None),
            (f"{NIXL} --engine vllm-0.21.0", "flags_conflict"),
            (f"{NIXL} --engine vllm-0.21.0 --enable-sleep-mode", None),
            (f"{NIXL} --enable-cumem-allocator", None),
            ("--engine vllm-0.19.1 --enable-sleep-mode", "flags_conflict"),
        ]:
            self.assertEqual(refusal(f"{line} {flags}"), name, flags)
        self.assertTrue(self.expands(f"PYTORCH_CUDA_ALLOC_CONF={EXPANDABLE}"))
        self.assertFalse(self.expands(f"PYTORCH_CUDA_ALLOC_CONF={EXPANDABLE}", "--enable-cumem-allocator"))

    def test_ascend_expands_segments_unless_something_decides_otherwise(self):
        for option, flags, expected in [
            ("", "--engine ascend", True),
            ("page_size:1g", "--engine ascend-0.35.0rc1", True),
            ("max_split_size_mb:256", "--engine ascend", False),
            ("expandable_segments:False", "--engine ascend", False),
            ("", "--engine ascend --enable-sleep-mode", False),
            ("", "--engine ascend-pr3760", False),
        ]:
            variables = f"PYTORCH_NPU_ALLOC_CONF={option}" if option else ""
            self.assertEqual(self.expands(variables, flags), expected, (option, flags))

    def test_torch_npu_pads_each_request(self):
        # K and V of 16 layers, 64 MiB each. The 32 bytes cost each a block's rounding, and its segment's.
        result = inspect("Llama-3.2-1B --engine ascend-pr3007 --max-model-len 2048 --kv-cache-memory-bytes 2G")
        self.assertEqual([buffer["size"] for buffer in result["buffers"]], [64 << 20] * 32)
        self.assertEqual(result["torch"]["allocated_bytes"], 32 * ((64 << 20) + 512))
        self.assertEqual(result["torch"]["reserved_bytes"], 32 * (66 << 20))

    def test_a_valid_option_gives_a_result_and_warns_only_if_it_can_matter(self):
        for option, warns in [
            ("per_process_memory_fraction:0.95,throw_on_cudamalloc_oom:True,pinned_max_cached_size_mb:64", False),
            ("per_process_memory_fraction:0.5", True),
            ("backend:cudaMallocAsync", True),
        ]:
            result = inspect(f"Llama-3.2-1B PYTORCH_ALLOC_CONF={option} {SMALL}")
            self.assertEqual((result["summary"]["starts"], bool(warnings(result))), (True, warns), option)


class Warnings(unittest.TestCase):
    def test_a_flag_of_a_newer_release_is_known(self):
        for release, refusal in ("0.35.0", "flag_rejected"), ("0.36.0", None):
            result = inspect(f"Llama-3.2-1B --release-weight-page-cache --engine vllm-{release} {SMALL}")
            self.assertEqual(result["summary"]["refusal"], refusal)

    def test_only_a_value_that_moves_memory_is_warned_of(self):
        for harmless, moving in [
            ("VLLM_REPLICATE_EMBED=0", "VLLM_REPLICATE_EMBED=1"),
            ("--no-dcp-q-replicate", "--dcp-q-replicate"),
            ("--mm-processor-device cpu", "--mm-processor-device cuda"),
            ("--ec-transfer-config.ec_role ec_consumer", "--ec-transfer-config.ec_role ec_producer"),
            ("--convert embed --runner pooling --engine vllm-0.19.1", "--convert embed --engine vllm-0.19.1"),
        ]:
            self.assertEqual(warnings(inspect(f"Llama-3.2-1B {harmless} {SMALL}")), "", harmless)
            self.assertNotEqual(warnings(inspect(f"Llama-3.2-1B {moving} {SMALL}")), "", moving)

    def test_a_replay_refuses_an_offloading_policy_other_than_the_default(self):
        for policy, status in [("lru", 0), ("arc", 2)]:
            extra = {"cpu_bytes_to_use": GIB, "eviction_policy": policy}
            config = {"kv_connector": "OffloadingConnector", "kv_role": "kv_both", "kv_connector_extra_config": extra}
            load = ["--engine=vllm", "--conversations=1", "--turns=1", "--no-curve"]
            done = run("replay", "sample:dense", *load, "--kv-transfer-config", json.dumps(config))
            self.assertEqual((done.returncode, "OffloadingConnector" in done.stderr), (status, status == 2))

    def test_a_bad_limit_is_named(self):
        with self.assertRaisesRegex(AssertionError, "kvatlas: --limit-mm-per-prompt"):
            inspect("Qwen2.5-VL-7B --limit-mm-per-prompt.image many")


class ModelClasses(unittest.TestCase):
    CONFIGS = MODELS | json.loads((GOLDENS / "families/models.json").read_text())

    def test_a_window_cannot_be_disabled_once_the_class_needs_it(self):
        # 0.26.0, 0.29.0 and 0.32.0 were run; the releases between them follow the source.
        for model, takes, rejects in [
            ("c4ai-command-r7b-12-2024", "0.28.0", "0.29.0"),
            ("cohere2_moe", "0.28.0", "0.29.0"),
            ("MiMo-V2-Flash", "0.24.0", "0.26.0"),
            ("gemma3n_text", "0.17.1", "0.26.0"),
            ("cwm", "0.17.1", "0.26.0"),
            ("ExaoneMoEForCausalLM", "0.17.1", "0.26.0"),
            ("laguna", "0.30.0", "0.31.0"),
        ]:
            line = f"{model} --disable-sliding-window --max-model-len 128 --kv-cache-memory-bytes 20G --engine vllm-"
            with self.subTest(model):
                self.assertIsNone(ask("inspect", line + takes, self.CONFIGS[model])["pool"]["refusal"])
                refused = ask("inspect", line + rejects, self.CONFIGS[model])["pool"]["refusal"]
                self.assertEqual(refused["message"], "vLLM rejects --disable-sliding-window for this model.")

    def test_qwen3_next_heeds_its_attention_interval_only_through_transformers(self):
        config = MODELS["Qwen3-Next-80B-A3B"] | {"num_hidden_layers": 4, "full_attention_interval": 2}
        config.pop("layer_types", None)
        for release, layers in [("0.29.0", [3]), ("0.32.0", [1, 3])]:
            groups = ask("inspect", f"Qwen3-Next {SMALL} --engine vllm-{release}", config)["groups"]
            self.assertEqual([group["layers"] for group in groups if group["kind"] == "full"], [layers])

    def test_a_family_cannot_name_an_unknown_class(self):
        family = {"llama": {"like": "llama", "rules": {"kernels": "'mine'"}}}
        with self.assertRaisesRegex(AssertionError, "names the model class mine"):
            ask("inspect", LLAMA, MODELS["Llama-3.2-1B"] | {"kvatlas_families": family})


class ReleasesBetweenTheOracles(unittest.TestCase):
    def test_a_refusal_starts_or_ends_where_the_source_changes(self):
        ngram = """--speculative-config '{"method":"ngram","num_speculative_tokens":2,"prompt_lookup_max":4}'"""
        mtp = """--speculative-config '{"method":"mtp","num_speculative_tokens":1}'"""
        hybrid = f"Qwen3-Next-80B-A3B {SMALL} -tp 4"
        dbo = "--enable-dbo --all2all-backend deepep_low_latency"
        for line, takes, refuses, name in [
            (f"{LLAMA} --async-scheduling -pp 2", "0.15.0", "0.14.1", "flags_conflict"),
            (f"{LLAMA} --async-scheduling {ngram}", "0.33.0", "0.32.0", "flags_conflict"),
            (f"{hybrid} --async-scheduling {mtp}", "0.11.1", "0.11.0", "flags_conflict"),
            (f"{hybrid} -pp 2 {mtp}", "0.13.0", "0.14.1", "pipeline_unsupported"),
            # config/vllm.py: the assertion on a2a_backend, executor_supports_async_sched, and the runners' lists.
            (f"{LLAMA} --enable-dbo --all2all-backend nixl_ep", "0.24.0", "0.23.0", "flags_conflict"),
            (f"{LLAMA} --enable-dbo --accelerator mi300x", "0.33.0", "0.32.0", "flags_conflict"),
            (
                f"{LLAMA} --enable-dbo --accelerator mi300x --all2all-backend naive",
                "0.33.0",
                "0.32.0",
                "flags_conflict",
            ),
            (f"{LLAMA} --async-scheduling --distributed-executor-backend ray", "0.11.0", "0.11.1", "flags_conflict"),
            (f"Llama-3.2-1B VLLM_USE_V2_MODEL_RUNNER=1 {SMALL} {ngram}", "0.32.0", "0.31.0", "flags_conflict"),
            (f"Llama-3.2-1B VLLM_USE_V2_MODEL_RUNNER=1 {SMALL} {dbo}", "0.30.0", "0.29.0", "flags_conflict"),
            (
                f"Llama-3.2-1B VLLM_USE_V2_MODEL_RUNNER=0 {SMALL} -pp 2 --async-scheduling",
                "0.30.0",
                "0.31.0",
                "flags_conflict",
            ),
            (f"{LLAMA} -pp 2 {dbo}", "0.33.0", "0.34.0", "flags_conflict"),
        ]:
            with self.subTest(line):
                self.assertIsNone(refusal(f"{line} --engine vllm-{takes}"))
                self.assertEqual(refusal(f"{line} --engine vllm-{refuses}"), name)

    def test_linear_attention_refuses_only_a_float32_state(self):
        line = f"MiniMax-M1 {SMALL} -tp 16 --engine vllm-0.17.1 --mamba-cache-dtype"
        self.assertIsNone(inspect(f"{line} float16")["pool"]["refusal"])
        self.assertEqual(refusal(f"{line} float32"), "state_dtype_unsupported")

    def test_a_hybrid_with_heads_of_256_steps_by_32_on_blackwell(self):
        # On 4 ranks a state takes 536,576 bytes and a token 1,024: 524 tokens, rounded up to 32 or to 16. The
        # oldest two keep the state in bfloat16 regardless: 274,432 bytes, or 268 tokens.
        for release, tokens in [("0.11.0", 272), ("0.11.1", 288), ("0.17.1", 544), ("0.18.1", 528)]:
            line = f"Qwen3-Next-80B-A3B {SMALL} -tp 4 --mamba-ssm-cache-dtype float32 --accelerator b200"
            self.assertEqual(inspect(f"{line} --engine vllm-{release}")["summary"]["block_size"], tokens)

    def test_a_delta_net_saves_a_state_only_with_kernels_that_can(self):
        # qwen_gdn_linear_attn.py sets _checkpoint_alignment for FlashInfer's prefill alone, until 0.35 adds Triton's.
        def states(release, flags):
            line = f"Qwen3-Next-80B-A3B {SMALL} -tp 4 --engine vllm-{release} {flags}"
            summary = inspect(line)["summary"]
            blocks = summary["num_blocks"] / summary["max_concurrency"]
            return (round(blocks) - math.ceil(8192 / summary["block_size"])) / 3  # There are three groups of states.

        self.assertEqual(states("0.34.0", ""), 3)
        self.assertEqual(states("0.34.0", "--accelerator a100"), 2)
        self.assertEqual(states("0.34.0", "--gdn-prefill-backend triton"), 2)
        self.assertEqual(states("0.35.0", "--accelerator a100"), 3)

    def test_only_runner_v2_prepares_a_batch_ahead_of_the_stages(self):
        # DEFAULT_V2_MODEL_RUNNER_ARCHITECTURES and ROCM_DEFAULT_MRV1_ARCHITECTURES in config/vllm.py
        inkling = golden_config("inkling_text", "families/models.json")
        for line, config, batches in [
            ("inkling --engine vllm-0.27.1", inkling, "3"),
            ("DeepSeek-V3.2 --engine vllm-0.29.0", None, "3"),
            ("DeepSeek-V3.2 --engine vllm-0.29.0 --accelerator mi300x", None, "2"),
            ("DeepSeek-V3.2 --engine vllm-0.32.0 --accelerator mi300x", None, "3"),
        ]:
            derivations = ask("inspect", f"{line} -pp 2", config)["plan"]["derivations"]
            self.assertEqual([each["value"] for each in derivations if each["label"] == "Batches in flight"], [batches])

    def test_microbatches_take_their_backend_from_the_variable(self):
        line = f"{SMALL} --enable-dbo --engine vllm-0.11.0"
        self.assertEqual(refusal(f"Qwen3-0.6B {line}"), "flags_conflict")
        self.assertIsNone(refusal(f"Qwen3-0.6B VLLM_ALL2ALL_BACKEND=deepep_low_latency {line}"))

    def test_offloading_puts_all_layers_in_one_buffer(self):
        offload = """--kv-transfer-config '{"kv_connector":"OffloadingConnector","kv_role":"kv_both"}'"""
        for release, buffers in [("0.11.2", 16), ("0.12.0", 1)]:
            self.assertEqual(len(inspect(f"{LLAMA} {offload} --engine vllm-{release}")["buffers"]), buffers)


if __name__ == "__main__":
    unittest.main()
