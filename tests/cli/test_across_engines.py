"""One model under two engines: what is carried over, what is not, and why the requests that fit differ."""

import csv
import io
import json
import unittest

from program import GIB, HAS_GUI, ROOT, ProgramTest, inspect, into, json_of, output, run, sample_config

LLAMA = sample_config("Llama-3.1-8B")
HYBRID = sample_config("Qwen3-Next-80B-A3B")
GEMMA = sample_config("gemma-3-27b-it")
DEEPSEEK = sample_config("DeepSeek-V3")
# 32 layers of K and V, 8 heads of 128, in bfloat16.
LLAMA_TOKEN = 32 * 2 * 8 * 128 * 2
FIXED = ["--kv-cache-memory-bytes", "10G"]


def compare(*words, before="--engine vllm", after="--engine sglang"):
    return json_of("compare", *words, "--before", before, "--after", after)


def flags_of(side):
    return " ".join(side["scenario"]["flags"])


def causes_of(comparison):
    return comparison["changes"]["requests"]["causes"]


def mtp(tokens):
    return json.dumps({"method": "mtp", "num_speculative_tokens": tokens}, separators=(",", ":"))


# A model, vLLM's words and SGLang's, each as it is written for the other.
COUNTERPARTS = [
    (LLAMA, "--max-model-len 8192 --max-num-seqs 64", "--context-length 8192 --max-running-requests 64"),
    (LLAMA, "--block-size 32 --max-num-batched-tokens 4096", "--page-size 32 --chunked-prefill-size 4096"),
    (LLAMA, "--no-enable-prefix-caching", "--disable-radix-cache"),
    (LLAMA, "--no-enable-chunked-prefill", "--chunked-prefill-size -1"),
    (LLAMA, "--enforce-eager", "--disable-decode-cuda-graph --disable-prefill-cuda-graph"),
    (LLAMA, '--hf-overrides {"num_key_value_heads":4}', '--json-model-override-args {"num_key_value_heads":4}'),
    (GEMMA, "--disable-hybrid-kv-cache-manager", "--disable-hybrid-swa-memory"),
    (HYBRID, "--mamba-ssm-cache-dtype bfloat16", "--mamba-ssm-dtype bfloat16"),
    (
        DEEPSEEK,
        "--tensor-parallel-size 2 --data-parallel-size 8 --enable-expert-parallel --max-num-seqs 32",
        "--tp-size 16 --attn-dp-size 8 --ep-size 16 --max-running-requests 256",
    ),
    (
        DEEPSEEK,
        f"--speculative-config {mtp(2)}",
        "--speculative-algorithm NEXTN --speculative-num-steps 2 --speculative-eagle-topk 1 "
        "--speculative-num-draft-tokens 3",
    ),
]


class CarryOver(ProgramTest):
    def test_shared_flags_may_be_in_the_words_of_either(self):
        for model, vllm, sglang in COUNTERPARTS:
            with self.subTest(vllm):
                self.assertEqual(flags_of(compare(model, *vllm.split())["after"]), sglang)
                back = compare(model, *sglang.split(), before="--engine sglang", after="--engine vllm")
                self.assertEqual(flags_of(back["after"]), vllm)
                self.assertEqual([change["name"] for change in back["changes"]["inputs"]], ["--engine"])

    def test_values_are_respelled(self):
        result = compare(LLAMA, "-tp", "2", "-dp", "2", "--max-model-len", "8K", "--kv-cache-dtype", "fp8")
        self.assertEqual(
            flags_of(result["after"]), "--tp-size 2 --dp-size 2 --context-length 8192 --kv-cache-dtype fp8_e4m3"
        )
        result = compare(LLAMA, "--tp", "2", "--context-len", "8Ki", "--kv-cache-dtype", "bf16")
        self.assertEqual(
            flags_of(result["before"]), "--tensor-parallel-size 2 --max-model-len 8192 --kv-cache-dtype bfloat16"
        )

    def test_what_sglang_settles_by_itself_is_carried_as_it_settles_it(self):
        def carried(model, *words):
            return flags_of(compare(model, *words, before="--engine sglang", after="--engine vllm")["after"])

        # max(1, 4 // 8) on each attention-DP rank.
        few = carried(DEEPSEEK, "--tp-size", "8", "--attn-dp-size", "8", "--max-running-requests", "4")
        self.assertTrue(few.endswith("--max-num-seqs 1"), few)
        # _auto_choose_speculative_params
        for algorithm, steps in (("EAGLE", 5), ("STANDALONE", 3)):
            draft = carried(LLAMA, "--speculative-algorithm", algorithm, "--speculative-draft-model-path", LLAMA)
            self.assertIn(f'"num_speculative_tokens":{steps}', draft)

    def test_a_variable_is_carried(self):
        result = compare(LLAMA, "-pp", "2", "VLLM_PP_LAYER_PARTITION=20,12")
        self.assertEqual(result["before"]["scenario"]["env"], {"VLLM_PP_LAYER_PARTITION": "20,12"})
        self.assertEqual(result["after"]["scenario"]["env"], {"SGLANG_PP_LAYER_PARTITION": "20,12"})

    def test_what_has_no_counterpart_stays_on_its_side_and_is_named(self):
        words = ["--gpu-memory-utilization", "0.8", "--swa-full-tokens-ratio", "0.5", "--page-size", "1", "-pp", "2"]
        result = compare(LLAMA, *words)
        self.assertEqual(flags_of(result["before"]), "--gpu-memory-utilization 0.8 -pp 2")
        self.assertEqual(
            result["changes"]["counterparts"],
            {
                "carried": [{"before": "-pp 2", "after": "--pp-size 2"}],
                "only_before": ["--gpu-memory-utilization 0.8"],
                "only_after": ["--swa-full-tokens-ratio 0.5", "--page-size 1"],
            },
        )
        self.assertIn("No counterpart in SGLang: --gpu-memory-utilization 0.8.", result["verdict"]["details"])

    def test_what_both_take_or_have_by_default_is_not_called_missing(self):
        result = compare(LLAMA, "--attention-backend", "flashinfer", "--enable-prefix-caching")
        carried = [(each["before"], each["after"]) for each in result["changes"]["counterparts"]["carried"]]
        self.assertEqual(carried, [("--attention-backend flashinfer",) * 2, ("--enable-prefix-caching", "")])

    def test_a_sides_own_flags_win(self):
        result = compare(LLAMA, "--max-model-len", "8192", after="--engine sglang --context-length 4096")
        self.assertEqual([result[side]["summary"]["max_model_len"] for side in ("before", "after")], [8192, 4096])
        self.assertIn(
            {"name": "longest request", "before": "--max-model-len 8192", "after": "--context-length 4096"},
            result["changes"]["inputs"],
        )

    def test_a_shared_flag_is_read_beside_those_of_the_source(self):
        result = compare("--command", f"vllm serve '{DEEPSEEK}' -tp 4", "-dp", "4")
        self.assertEqual(flags_of(result["after"]), "--tp-size 16 --attn-dp-size 4")

    def test_parallelism_in_the_words_of_both_is_refused(self):
        done = run("compare", DEEPSEEK, "-tp", "8", "--attn-dp-size", "2", "--after", "--engine sglang")
        self.assert_fails(done, 2, "--tensor-parallel-size", "--attn-dp-size")

    def test_a_source_of_one_engine_is_planned_for_the_other(self):
        command = f"sglang serve --model-path '{LLAMA}' --tp 2 --context-length 8192 --mem-fraction-static 0.7 --port 1"
        result = inspect("--command", command, "--engine", "vllm")
        self.assertEqual(result["summary"], inspect(LLAMA, "-tp", "2", "--max-model-len", "8192")["summary"])
        self.assertIn("No counterpart in vLLM: --mem-fraction-static 0.7.", json.dumps(result))

    def test_a_measured_budget_belongs_to_one_engine(self):
        for words in ([LLAMA, "--kept-gib", "50"], ["sample:log"]):
            result = compare(*words, before="")
            self.assertEqual(
                [result[side]["summary"]["budget_is_estimate"] for side in ("before", "after")], [False, True]
            )
            self.assertEqual(result["after"]["plan"]["accelerator"], result["before"]["plan"]["accelerator"])

    def test_a_flag_of_the_other_engine_names_its_counterpart(self):
        for engine, flag, named in [
            ("sglang", "--max-model-len", "counterpart is --context-length"),
            ("sglang-0.5.9", "-tp", "counterpart is --tp-size"),
            ("sglang", "-dp", "counterpart is --dp-size"),
            ("sglang", "--gpu-memory-utilization", "nearest is --mem-fraction-static"),
            ("sglang", "--kv-transfer-config", "no counterpart"),
            ("vllm", "--max-running-requests", "counterpart is --max-num-seqs"),
            ("vllm", "--model-path", "counterpart is --model"),
            ("vllm", "--mem-frac", "--engine sglang"),
        ]:
            with self.subTest(flag):
                self.assert_fails(run("inspect", "--model", LLAMA, flag, LLAMA, "--engine", engine), 2, flag, named)


class Causes(ProgramTest):
    def test_a_plain_model_differs_by_its_cache_dtype_alone(self):
        words = [LLAMA, *FIXED, "--max-model-len", "3008"]
        result = compare(*words, after="--engine sglang --kv-cache-dtype fp8_e4m3")
        # Half the bytes double A's requests: all of its 5,120 blocks of 16 but the null block.
        requests = (10 * GIB // (16 * LLAMA_TOKEN) - 1) * 16 / 3008
        self.assertEqual((result["changes"]["requests"]["before"], result["changes"]["requests"]["after"]), (27, 54))
        self.assertAlmostEqual(causes_of(result)["token_bytes"], requests, delta=0.03)
        self.assertLessEqual(set(causes_of(result)), {"token_bytes", "outside_pools", "whole_requests"})

    def test_the_cap_on_requests_is_no_stranded_pool(self):
        result = compare(LLAMA, *FIXED, "--max-model-len", "1024", "--max-num-seqs", "16")
        self.assertAlmostEqual(causes_of(result)["request_cap"], 16 - 10 * GIB / (1024 * LLAMA_TOKEN), places=6)
        self.assertNotIn("stranded", causes_of(result))
        self.assertIn(
            "vLLM 0.36.0 runs at most 16 on a replica (--max-num-seqs), though more fit.", result["verdict"]["details"]
        )

    def test_a_hybrid_loses_requests_to_its_state_slots_and_its_idle_pool(self):
        causes = causes_of(compare(HYBRID, "-tp", "4", *FIXED, "--max-model-len", "2048", "--max-num-seqs", "512"))
        # SGLang keeps five states for a request, and in float32.
        self.assertEqual(set(sorted(causes, key=causes.get)[:3]), {"states_held", "state_size", "stranded"})

    def test_windows_that_keep_every_token_are_the_cause_on_fa3(self):
        causes = causes_of(compare(GEMMA, *FIXED, "--max-model-len", "8192"))
        self.assertEqual(min(causes, key=causes.get), "tokens_kept")

    def test_causes_sum_to_the_change_in_requests_that_fit(self):
        for words in [
            [LLAMA, "-dp", "2", "-pp", "2"],
            [HYBRID, "-tp", "4", "--speculative-config", mtp(2), "--request-len", "5000"],
            [HYBRID, "-tp", "4", "--enable-unified-memory", "--request-len", "5000"],
            [GEMMA, "--accelerator", "b200", "--request-len", "3000"],
            [DEEPSEEK, "-tp", "2", "-dp", "8", "-ep", "--accelerator", "h200", "--max-model-len", "4096"],
        ]:
            for sides in ({}, {"before": "--engine sglang", "after": "--engine vllm"}):
                with self.subTest(words=words[1:], **sides):
                    result = compare(*words, **sides)
                    replicas = int(words[words.index("-dp") + 1]) if "-dp" in words else 1
                    old, new = (replicas * result[side]["summary"]["requests_that_fit"] for side in ("before", "after"))
                    self.assertAlmostEqual(sum(causes_of(result).values()), new - old, places=6)


class Outputs(ProgramTest):
    WORDS = (HYBRID, "-tp", "4", *FIXED, "--max-model-len", "2048", "--max-num-seqs", "512")

    def test_two_saved_files_compare_as_the_sides_do(self):
        whole = compare(*self.WORDS, "--gpu-memory-utilization", "0.9")
        sides = [self.write(whole[side], side) for side in ("before", "after")]
        self.assertEqual(json_of("compare", *sides)["changes"], whole["changes"])

    def test_max_loss_gates_a_change_of_engine(self):
        done = run("compare", *self.WORDS, "--after", "--engine sglang", "--max-loss", "10")
        self.assertEqual(done.returncode, 1)
        self.assertIn("--max-loss 10", done.stderr)
        self.assertEqual(run("compare", *self.WORDS, "--before", "--engine sglang", "--max-loss", "0").returncode, 0)

    def test_every_format_has_the_causes_and_what_was_carried(self):
        names = ["txt", "md", "csv", "svg", "html"]
        files = [self.folder / f"report.{name}" for name in names + ["png", "pdf"] * HAS_GUI]
        output("compare", *self.WORDS, "--after", "--engine sglang", "--explain", *into(files))
        for file in files[: len(names)]:
            with self.subTest(file.suffix):
                self.assertIn("States held by a request", file.read_text())
                self.assertIn("--context-length", file.read_text())
        rows = [row for row in csv.reader(io.StringIO(files[2].read_text())) if row[0] == "requests"]
        self.assertAlmostEqual(sum(float(row[4]) for row in rows[1:]), int(rows[0][4]), places=2)


class NotModelled(ProgramTest):
    def test_each_is_refused_by_name(self):
        for words, named in [
            (["transfer", LLAMA], "transfer"),
            (["inspect", LLAMA, "--decode-tp", "2"], "--decode-tp"),
            (["inspect", LLAMA, "--strategy", "packed"], "--strategy packed"),
            (["inspect", LLAMA, "--enable-hierarchical-cache"], "host cache"),
            (["inspect", ROOT / "samples/recordings/capture.json"], "capture"),
            (["inspect", ROOT / "samples/recordings/snapshot.pickle", "--model", LLAMA], "snapshot"),
        ]:
            with self.subTest(named):
                self.assert_fails(run(*words, "--engine", "sglang"), 2, named, "SGLang")

    def test_listings_and_completion_offer_sglang(self):
        self.assertIn("sglang-1.0.1", run("engines").stdout)
        self.assertEqual(run("complete", "inspect", "--engine", "sg").stdout.split()[-1], "sglang")
        self.assertIn("sglang", run("inspect", "--help").stdout)
        self.assert_fails(run("inspect", LLAMA, "--engine", "sgl"), 2, "SGLang")


if __name__ == "__main__":
    unittest.main()
