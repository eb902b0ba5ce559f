"""The estimated weights, against what the engine builds, against published logs, and against arithmetic."""

import json
import re
import unittest
from statistics import median

from asking import MODELS, answer, ask, warnings
from expected_failures import matching_answers
from oracles.cases import GOLDENS, Case, read_lines
from program import GIB, ProgramTest, golden_config, json_of
from test_budget import PUBLISHED, published_model

UNITS = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": GIB, "TiB": 2**40}

# Llama-3.1-8B, in values.
PROJECTIONS = 32 * 4096 * (2 * 4096 + 2 * 1024 + 3 * 14336)
TABLE = 128256 * 4096
ROTARY = 131072 * 128
EXPERTS_30B = 48 * 128 * 3 * 2048 * 768


def inspect(line, edits=None):
    case = Case.parse(line)
    engine = "" if "--engine" in case.flags else " --engine vllm-0.35.0"
    return ask("inspect", line + engine, MODELS[case.model] | (edits or {}))


def likely(result):
    return result["plan"]["device"]["estimated_weight_bytes"]


def weights(line, edits=None):
    return likely(inspect(line, edits))


def ends(result):
    """From the derivation, which rounds them to four digits or so."""
    found = re.search(r'"Weights".*?from ([\d.,]+) (\w+) to ([\d.,]+) (\w+)', json.dumps(result))
    least, most = (float(found[at].replace(",", "")) * UNITS[found[at + 1]] for at in (1, 3))
    return least * 0.999, most * 1.001


def llama_at(bits):
    """In 0.35.0, which runs Llama through transformers and so keeps no rotary table."""
    return PROJECTIONS * bits / 8 + 2 * 2 * TABLE


def quantized(**config):
    return {"quantization_config": config}


def stages(record, count, engine="vllm-0.35.0"):
    ranks = 0
    line = re.sub(r"--(kv-cache-memory-bytes|available-gib) \S+", "", record["case"])
    for stage in range(count):
        result = inspect(f"{line} --engine {engine} --rank {stage * ranks}")
        ranks = result["plan"]["tensor_parallel"]
        yield result


class Engine(unittest.TestCase):
    def test_every_stage_holds_what_the_engine_builds(self):
        for engine in ("vllm-0.35.0", "vllm-0.36.0"):
            self.check_stages(engine)

    def check_stages(self, engine):
        errors = []
        records = [json.loads(line) for line in read_lines(GOLDENS / f"weights/{engine}.jsonl")]
        self.assertEqual([record["case"] for record in records], read_lines(GOLDENS / "weights/cases.txt"))
        for record in records:
            for size, result in zip(record["bytes"], stages(record, len(record["bytes"]), engine)):
                with self.subTest(record["case"], engine=engine):
                    least, most = ends(result)
                    errors.append(abs(likely(result) / size - 1))
                    self.assertTrue(least <= size <= most, (least, size, most))
                    self.assertAlmostEqual(likely(result), size, delta=max(0.012 * size, 0.02 * GIB))
        print(f"{engine}, {len(errors)} stages: median error {median(errors):.2%}, worst {max(errors):.1%}")

    def test_the_range_never_starts_above_the_parameters_of_a_layout_golden(self):
        """These are not loaded, so the likely value may pass them by its rotary tables and MXFP4's padding."""
        seen = set()
        for record in matching_answers("layouts/vllm-0.35.0"):
            model = Case.parse(record["case"]).model
            sizes = tuple(stage["weights_bytes"] for stage in record.get("stages", []))
            # The oracle loads nothing, and builds the towers that a text-only model would leave out.
            is_apart = re.search(r"--quantization|--cpu-offload-gb|--language-model-only|--limit-mm", record["case"])
            is_apart = is_apart or '"model"' in record["case"]  # A draft's config is a file of its own.
            if not sizes or is_apart or (model, sizes) in seen or model in ("bert-base", "Mistral-Small-3.1-24B"):
                continue
            seen.add((model, sizes))
            tables = {"Llama-4-Scout-17B-16E": 2.5, "gpt-oss-20b": 0.75}.get(model, 0.5) * GIB
            for size, result in zip(sizes, stages(record, len(sizes))):
                with self.subTest(record["case"]):
                    least, most = ends(result)
                    self.assertTrue(least - tables / 2 <= size <= most, (least, size, most))
                    self.assertTrue(0.97 * size <= likely(result) <= 1.03 * size + tables, (likely(result), size))
        self.assertGreater(len(seen), 150)

    def test_experts_that_are_shared_quantised_or_absent_from_a_draft(self):
        names = {"deepseek_v41", "dots3_note-mtp", "inkling2", "inkling_mm_model-mtp", "interns2_mobius"}
        configs = json.loads((GOLDENS / "families/models.json").read_text())
        for record in matching_answers("families/vllm-0.35.0"):
            case = Case.parse(record["case"])
            if case.model in names and "stages" in record:
                names.remove(case.model)
                estimate = likely(ask("inspect", case, configs[case.model]))
                self.assertAlmostEqual(estimate / record["stages"][0]["weights_bytes"], 1, delta=0.06, msg=case.model)
        self.assertEqual(names, set())

    def test_the_ngram_table_that_the_oracle_counts_is_on_the_host(self):
        """On the meta device it is a parameter like any other: 20 million rows of 2,048 values, over the ranks."""
        config = golden_config("qwen4_moe", "families/models.json")
        records = [each for each in matching_answers("families/vllm-0.36.0") if each["case"].startswith("qwen4_moe ")]
        self.assertTrue(records)
        for record in records:
            with self.subTest(record["case"]):
                built, result = record["stages"][0]["weights_bytes"], ask("inspect", record["case"], config)
                table = 20_000_000 * 2048 * 2 / result["plan"]["tensor_parallel"]
                self.assertAlmostEqual(likely(result) / (built - table), 1, delta=0.02)
                on_card = ask("inspect", f"{record['case']} --engram-config.cpu_offload false", config)
                self.assertAlmostEqual(likely(on_card) / built, 1, delta=0.005)

    def test_published_figures(self):
        errors, outside = [], []
        for run in (run for run in PUBLISHED["fitted"] + PUBLISHED["held_out"] if "weights" in run):
            case = Case.parse(run["case"])
            result = ask("inspect", case, published_model(case.model))
            least, most = (end / GIB for end in ends(result))
            errors.append(abs(likely(result) / GIB / run["weights"] - 1))
            # A log rounds it to two places.
            if not least - 0.005 <= run["weights"] <= most + 0.005:
                outside.append(f"{run['weights']} is outside {least:.2f} to {most:.2f}: {run['case']}")
        print(f"{len(errors)} logs: median error {median(errors):.2%}, worst {max(errors):.1%}", *outside, sep="\n")
        self.assertLess(median(errors), 0.005)
        self.assertLessEqual(len(outside), len(errors) / 10)


class Quantisation(unittest.TestCase):
    def test_each_online_method_has_its_size(self):
        for method, linear, experts in (
            ("fp8", 8, 8),
            ("fp8_per_tensor", 8, 8),
            ("fp8_per_block", 8, 8),
            ("fp8_per_channel", 8, 8),
            ("mxfp8", 8.25, 8.25),
            ("mxfp4", 4.25, 4.25),
            ("nvfp4_weight_only", 4.5, 16),
            ("nvfp4_per_token", 16, 4.5),
            ("int8_per_channel_weight_only", 16, 8),
            ("experts_int8", 16, 8),
            ("bitsandbytes", 4.5, 4.5),
            ("online --quantization-config.moe mxfp4", 16, 4.25),
            ("fp8_per_block --quantization-config.linear.weight int4_per_group_32", 4.5, 8),
        ):
            with self.subTest(method):
                result = inspect(f"Llama-3.1-8B --quantization {method}")
                self.assertEqual(likely(result), llama_at(linear))
                self.assertNotIn("--weights-gib", warnings(result))
                attention = 48 * 2048 * (2 * 4096 + 2 * 512)
                saved = weights("Qwen3-30B-A3B") - weights(f"Qwen3-30B-A3B --quantization {method}")
                self.assertEqual(saved, (attention * (16 - linear) + EXPERTS_30B * (16 - experts)) / 8)

    def test_the_online_config_picks_modules(self):
        down = 4096 * 14336
        for flags, size in (
            ("""fp8_per_tensor --quantization-config '{"ignore": ["*.down_proj"]}'""", llama_at(8) + 32 * down),
            ("""online --quantization-config '{"targets": {"re:.*down_proj": "fp8_per_block"}}'""",
             llama_at(16) - 32 * down),
            ("""online --quantization-config '{"targets": {"lm_head": "fp8_per_channel"}}'""", llama_at(16) - TABLE),
        ):  # fmt: skip
            self.assertEqual(weights(f"Llama-3.1-8B --quantization {flags}"), size, flags)

    def test_the_online_config_adds_to_a_checkpoint_and_is_idle_without_a_method(self):
        line = "Llama-3.1-8B --quantization-config.linear fp8_per_tensor"
        self.assertEqual(weights(line), llama_at(16))
        self.assertEqual(weights(line, quantized(quant_method="mxfp4")), llama_at(8))

    def test_a_shorthand_is_refused_before_its_release(self):
        for release, refusal in (("0.19.1", "dtype_unsupported"), ("0.20.0", None)):
            result = inspect(f"Llama-3.1-8B --quantization fp8_per_tensor --engine vllm-{release}")
            self.assertEqual(result["summary"]["refusal"], refusal)

    def test_a_flag_must_agree_with_the_checkpoint(self):
        awq = quantized(quant_method="awq", bits=4, group_size=128)
        for method, refusal in (("awq_marlin", None), ("fp8", "flags_conflict"), ("gptq", "flags_conflict")):
            self.assertEqual(inspect(f"Llama-3.1-8B --quantization {method}", awq)["summary"]["refusal"], refusal)

    def test_each_spelling_of_a_module_is_found(self):
        layer = EXPERTS_30B // 48
        for name, plain in (
            ("model.layers.3.mlp.experts", layer),
            ("language_model.model.layers.3.block_sparse_moe.experts.0.w2", layer / 3),
            ("model.language_model.layers.3.experts", layer),
            ("*.mlp.experts.gate_up_proj", 48 * layer * 2 / 3),
            ("model.layers.4*", 9 * (layer + 2048 * (2 * 4096 + 2 * 512))),
            ("re:^(?!.*(self_attn|lm_head)).*", 48 * layer),
            ("model.visual.layers.3.mlp", 0),
            ("mtp.layers.0.mlp", 0),
            ("model.layers.3.mlp.gate", 0),
        ):
            sizes = [
                weights("Qwen3-30B-A3B", quantized(quant_method="fp8", ignored_layers=each)) for each in ([], [name])
            ]
            self.assertEqual(sizes[1] - sizes[0], plain, name)

    def test_gptq_may_list_what_it_quantises(self):
        for names in (["mlp.down_proj"], [["mlp.down_proj"]]):
            edits = quantized(quant_method="gptq", bits=8, group_size=-1, modules_in_block_to_quantize=names)
            self.assertEqual(weights("Llama-3.1-8B", edits), llama_at(16) - 32 * 4096 * 14336)

    def test_formats_that_the_oracle_cannot_build(self):
        for config, bits in (
            ({"quant_method": "bitsandbytes", "load_in_4bit": True}, 4 + 32 / 64),
            ({"quant_method": "bitsandbytes", "load_in_8bit": True}, 8),
            ({"quant_method": "awq", "w_bit": 4, "q_group_size": 64, "zero_point": True}, 4 + 20 / 64),
            ({"quant_method": "fbgemm_fp8"}, 8),
            ({"quant_method": "torchao", "quant_type": {"default": {"_type": "Float8WeightOnlyConfig"}}}, 8),
            ({"quant_method": "quark", "global_quant_config": {"weight": {"dtype": "fp4", "group_size": 32}}}, 4.25),
            ({"quant_method": "hqq", "quant_config": {"weight_quant_params": {"nbits": 4, "group_size": 64}}}, 4.5),
            ({"quant_method": "compressed-tensors"}, 16),
        ):
            size = weights("Llama-3.1-8B --engine vllm-0.19.1", quantized(**config))
            self.assertEqual(size, llama_at(bits) + 2 * ROTARY, config)

    def test_a_config_within_the_language_model_leaves_the_tower_alone(self):
        text = MODELS["Qwen3.5-27B"]["text_config"] | quantized(quant_method="fp8")
        beside = quantized(quant_method="fp8", modules_to_not_convert=["model.visual"])
        self.assertEqual(weights("Qwen3.5-27B", {"text_config": text}), weights("Qwen3.5-27B", beside))
        self.assertLess(weights("Qwen3.5-27B", beside), 0.6 * weights("Qwen3.5-27B"))

    def test_what_cannot_be_counted_has_a_wide_range_and_a_warning(self):
        for line, edits in (
            ("Llama-3.1-8B", quantized(quant_method="aqlm")),
            ("Llama-3.1-8B --quantization gguf --engine vllm-0.19.1", None),
            ("Llama-3.1-8B --quantization gptq", None),
            ("Llama-3.1-8B", quantized(quant_method="fp8", ignored_layers=["re:(?<!x)("])),
            ("Llama-3.1-8B", quantized(quant_method="fp8", ignored_layers=["re:(((.{99}){99}){99}){99}"])),
        ):
            with self.subTest(line, edits=edits):
                result = inspect(line, edits)
                least, most = ends(result)
                self.assertTrue(least < llama_at(2) and most > llama_at(16))
                self.assertIn("--weights-gib", warnings(result))

    def test_an_expression_that_would_backtrack_for_ever_is_applied(self):
        edits = quantized(quant_method="fp8", ignored_layers=["re:((.*)*)*!", "re:((.*)*)*down_proj"])
        self.assertEqual(weights("Llama-3.1-8B", edits), llama_at(8) + 32 * 4096 * 14336)


class Flags(unittest.TestCase):
    def test_lora_slots_by_release(self):
        layers = 81920 * 32
        for release, columns in (("0.35.0", layers), ("0.19.1", layers + 2 * (128256 + 4096))):
            line = f"Llama-3.1-8B --engine vllm-{release} --max-loras 8 --max-lora-rank 256"
            self.assertEqual(weights(f"{line} --enable-lora") - weights(line), columns * 256 * 8 * 2)

    def test_offloading_takes_decoder_layers_only(self):
        layer = 2 * PROJECTIONS // 32
        for flags, freed in (
            ("--cpu-offload-gb 4", 4 * GIB),
            ("--cpu-offload-gb 100", 32 * layer),
            ("--cpu-offload-gb 100 --cpu-offload-params down_proj", 32 * 2 * 4096 * 14336),
            ("--offload-group-size 4", (8 - 1) * layer),
            ("--offload-group-size 8 --offload-num-in-group 3 --offload-prefetch-step 2", (12 - 2) * layer),
            ("--offload-group-size 4 --offload-backend uva --cpu-offload-gb 1", GIB),
        ):
            self.assertEqual(llama_at(16) - weights(f"Llama-3.1-8B {flags}"), freed, flags)
        line = "Qwen3-30B-A3B --offload-group-size 2 --offload-params experts"
        self.assertEqual(weights("Qwen3-30B-A3B") - weights(line), (24 - 1) * 2 * EXPERTS_30B / 48)

    def test_a_bad_value_is_named(self):
        for flags in (
            "--max-loras 0",
            "--lora-dtype int8",
            "--offload-num-in-group 3 --offload-group-size 2",
            "--quantization-config.linear fp7",
        ):
            with self.assertRaisesRegex(AssertionError, re.match(r"[a-z-]+", flags)[0] + ": expected"):
                answer("inspect", f"Llama-3.1-8B --engine vllm-0.35.0 {flags}")

    def test_a_tower_whose_sizes_are_left_out_has_its_class_s_own(self):
        """vLLM 0.35.0 builds 676 million parameters for Qwen2-VL's tower and merger."""
        config = MODELS["Qwen2.5-7B-Instruct"] | {"vision_config": {"hidden_size": 3584}, "model_type": "qwen2_vl"}
        config["architectures"] = ["Qwen2VLForConditionalGeneration"]
        sizes = [
            likely(ask("inspect", f"vl --engine vllm-0.35.0 {flag}", config)) for flag in ("", "--language-model-only")
        ]
        self.assertAlmostEqual((sizes[0] - sizes[1]) / 2 / 676e6, 1, delta=0.01)

    def test_a_tower_with_odd_sizes_is_guessed(self):
        result = inspect("llava-1.5-7b-hf", {"vision_config": {"hidden_size": [128, 256], "num_attention_heads": 16}})
        text = weights("llava-1.5-7b-hf --language-model-only")
        self.assertAlmostEqual(likely(result) - text, 2 * 450e6, delta=2)
        self.assertLess(ends(result)[0], text)

    def test_rocm_spaces_the_rows_of_plain_experts(self):
        def beyond_cuda(model):
            return weights(f"{model} --accelerator mi300x --engine vllm-0.19.1") - weights(
                f"{model} --engine vllm-0.19.1"
            )

        rows = 48 * 128 * (2 * 768 + 2048)
        self.assertAlmostEqual(beyond_cuda("Qwen3-30B-A3B") - beyond_cuda("Llama-3.1-8B"), 256 * rows, delta=2)

    def test_redundant_experts_are_counted(self):
        line = "Qwen3-30B-A3B -tp 2 -ep"
        spares = weights(f"{line} --enable-eplb --eplb-config.num_redundant_experts 32") - weights(line)
        self.assertEqual(spares, 2 * EXPERTS_30B * 32 / 128 / 2)

    def test_ngram_tables_stay_on_the_host_unless_told_otherwise(self):
        config = golden_config("qwen4_exp_text", "families/models.json")
        on_host = likely(ask("inspect", "qwen4 --engine vllm-0.35.0", config))
        for flags in ("--engine vllm-0.35.0 --engram-config.cpu_offload false", "--engine vllm-0.29.0"):
            more = likely(ask("inspect", f"qwen4 {flags}", config)) - on_host
            self.assertAlmostEqual(more / (20_000_000 * 2048 * 2), 1, places=2)

    def test_a_stated_size_replaces_the_count(self):
        for line, edits, gib, ranks in (
            ("Llama-3.1-8B", None, 30, 1),
            ("Llama-3.1-8B", None, 2, 1),
            ("Llama-3.1-8B -tp 4", quantized(quant_method="aqlm"), 4, 4),
            ("Llama-3.1-8B -pp 2 --rank 1", None, 100, 2),
            ("Llama-3.1-8B --quantization fp8", None, llama_at(16) / GIB, llama_at(16) / llama_at(8)),
        ):
            with self.subTest(line, gib=gib):
                result = inspect(f"{line} --weights-gib {gib}", edits)
                least, most = ends(result)
                self.assertAlmostEqual(likely(result) / (gib * GIB / ranks), 1, places=4)
                self.assertLess(most - least, 0.025 * likely(result) + 0.15 * GIB)
                self.assertNotIn("--weights-gib", warnings(result))


class Pooling(ProgramTest):
    def test_a_pooling_module_beside_the_config_drops_the_head_even_in_a_saved_file(self):
        self.write(MODELS["Llama-3.1-8B"], "config.json")
        for kind, size in (("Transformer", llama_at(16)), ("Pooling", llama_at(16) - 2 * TABLE)):
            modules = self.write([{"type": f"sentence_transformers.models.{kind}"}], "modules.json")
            result = json_of("inspect", self.folder)
            self.assertEqual(likely(result), size)
        modules.unlink()
        self.assertEqual(likely(json_of("inspect", self.write(result), "--max-model-len", 4096)), size)


if __name__ == "__main__":
    unittest.main()
