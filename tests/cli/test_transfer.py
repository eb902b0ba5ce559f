"""`kvatlas transfer`, and the checks of registered ranges and accessors. Expected values come from arithmetic."""

import itertools
import json
import random
import unittest
from collections import Counter

from program import KIB, MIB, ProgramTest, caveats, connector, golden_config, inspect, output, run, transfer

BUDGET = ["--kv-cache-memory-bytes", "10G", "--max-model-len", "8192", "--max-num-seqs", "8"]
LLAMA = ["sample:Llama-3.1-8B", *BUDGET, "--request-len", "4096"]  # 32 layers, 8 heads of 128, bfloat16
OLD = [*LLAMA, "--engine", "vllm-0.10.2"]
HYBRID = ["sample:Qwen3-Next-80B-A3B", *BUDGET, "--request-len", "1000"]


def faults(result):
    found = (each for each in result["findings"] if each["severity"] != "info" and each["rule"] != "not-modelled")
    return {each["rule"]: each for each in found}


def lengths(runs):
    return {each["bytes"]: each["count"] for each in runs["run_lengths"]}


def shares(result, *keys):
    return [tuple(share[key] for key in keys) for share in result["transfer"]["shares"]]


class Counts(ProgramTest):
    def test_a_region_for_each_plane_and_a_descriptor_for_each_block(self):
        result = transfer(*OLD, *connector())
        found = result["transfer"]
        self.assertEqual((found["regions"], result["summary"]["num_blocks"]), (64, 5120))
        self.assertEqual((found["descriptors"], found["bytes"]), (64 * 256, 512 * MIB))
        self.assertEqual((lengths(found), found["alignment_bytes"]), ({32 * KIB: 16384}, 32 * KIB))
        self.assertEqual({each["bytes"]["end"] - each["bytes"]["begin"] for each in found["registered"]}, {160 * MIB})
        self.assertEqual(faults(result), {})

    def test_half_the_heads_are_one_run_in_hnd_and_one_for_each_token_in_nhd(self):
        result = transfer(*OLD, *connector(), "--decode-tp", 2)
        self.assertEqual(lengths(result["transfer"]), {16 * KIB: 16384})
        self.assertEqual(lengths(result["transfer"]["other_order"]), {KIB: 262144})
        self.assertEqual(faults(result), {})

    def test_nhd_is_fragmented_and_the_advice_mends_it(self):
        result = transfer(*OLD, "--decode-tp", 2)
        self.assertEqual(result["transfer"]["descriptors"], 262144)
        self.assertEqual(list(faults(result)), ["fragmented-transfer"])
        setting = faults(result)["fragmented-transfer"]["advice"].split()[1]
        self.assertEqual(setting, "VLLM_KV_CACHE_LAYOUT=HND")
        self.assertEqual(faults(transfer(*OLD, "--decode-tp", 2, setting)), {})
        self.assertEqual(run("transfer", *OLD, "--decode-tp", 2, "--fail-on", "warning").returncode, 1)

    def test_nhd_is_no_fault_between_equal_ranks(self):
        self.assertEqual(faults(transfer(*OLD)), {})

    def test_k_and_v_side_by_side_halve_the_descriptors(self):
        self.assertEqual(lengths(transfer(*LLAMA, *connector(), "--block-size", 16)["transfer"]), {64 * KIB: 8192})

    def test_a_million_blocks_take_no_more_room_than_a_few(self):
        words = ["--max-model-len", 16_000_000, "--request-len", 16_000_000, "--kv-cache-memory-bytes", "4000G"]
        found = transfer(*OLD, *words, "VLLM_ALLOW_LONG_MAX_MODEL_LEN=1", "--decode-tp", 2)["transfer"]
        self.assertEqual((found["descriptors"], len(found["lanes"])), (64 * 1_000_000 * 16, 64))


class ByteRanges(ProgramTest):
    """NIXL from 0.36."""

    WORDS = (*LLAMA, *connector(), "--engine", "vllm-0.36.0", "--block-size", 16)

    def test_unequal_ranks_work_in_nhd_but_are_fragmented(self):
        words = [*self.WORDS, "--decode-tp", 2, "VLLM_KV_CACHE_LAYOUT=NHD"]
        result = transfer(*words)
        self.assertEqual(lengths(result["transfer"]), {2 * KIB: 32 * 4096})
        self.assertEqual(list(faults(result)), ["fragmented-transfer"])
        self.assertIn("pd-incompatible", faults(transfer(*words, "--engine", "vllm-0.35.0")))

    def test_the_layers_of_a_block_are_joined(self):
        found = transfer(*self.WORDS, "VLLM_KV_CACHE_LAYOUT=BLHNC")["transfer"]
        self.assertEqual((found["regions"], lengths(found)), (32, {2 * MIB: 256}))

    def test_a_million_blocks_take_no_more_lanes_than_layers(self):
        words = ["--max-model-len", 16_000_000, "--request-len", 16_000_000, "--kv-cache-memory-bytes", "4000G"]
        words += ["VLLM_ALLOW_LONG_MAX_MODEL_LEN=1", "VLLM_KV_CACHE_LAYOUT=NHD", "--decode-tp", 2]
        found = transfer(*self.WORDS, *words)["transfer"]
        self.assertEqual((found["descriptors"], len(found["lanes"])), (32 * 16_000_000, 32))

    def test_the_layout_may_differ_if_decode_has_one_head(self):
        for ranks, fields in ((8, []), (4, ["layout"])):
            result = transfer(*self.WORDS, "--decode-flags", f"-tp {ranks} VLLM_KV_CACHE_LAYOUT=NHD")
            self.assertEqual([each["field"] for each in result["transfer"]["incompatibilities"]], fields)

    def test_smaller_blocks_cannot_land_where_heads_lie_apart(self):
        result = transfer(*self.WORDS, "VLLM_KV_CACHE_LAYOUT=LHBNC", "--decode-flags", "--block-size 32")
        self.assertEqual([each["field"] for each in result["transfer"]["incompatibilities"]], ["block size"])

    def test_nvfp4_moves_data_and_scales_apart(self):
        words = ["--accelerator", "b200", "--kv-cache-dtype", "nvfp4", "--attention-backend", "FLASHINFER"]
        found = transfer(*self.WORDS, *words, "--decode-tp", 2)["transfer"]
        self.assertEqual(lengths(found), {4 * 16 * 64: 2 * 32 * 256, 4 * 16 * 8: 2 * 32 * 256})

    def test_copied_channels_join_their_neighbours_in_each_row(self):
        """A row is x, B and C, and there are three. A rank takes half of x (4,096 B), and all of B and C (512 B)."""
        self.write(golden_config("one-group", "connectors/models.json"), "config.json")
        words = [self.folder, *BUDGET, *connector(), "--engine", "vllm-0.36.0", "--block-size", 2176, "--decode-tp", 2]
        for rank, expected in enumerate(([4096, 512 + 4096, 512 + 4096, 512 + MIB], [4096 + 512] * 3 + [MIB])):
            lanes = transfer(*words, "--decode-rank", rank)["transfer"]["lanes"]
            self.assertEqual([lane["length_bytes"] for lane in lanes if lane["layer"] == 0], expected)


class Pairing(ProgramTest):
    KEYS = ("decode_rank", "prefill_rank", "spread", "first", "count")

    def test_split_heads_with_either_side_wider(self):
        self.assertEqual(
            shares(transfer(*LLAMA, *connector(), "-tp", 2, "--decode-tp", 4), *self.KEYS),
            [(0, 0, "split", 0, 2), (1, 0, "split", 2, 2), (2, 1, "split", 4, 2), (3, 1, "split", 6, 2)],
        )
        self.assertEqual(
            shares(transfer(*LLAMA, *connector(), "-tp", 4, "--decode-tp", 2), *self.KEYS),
            [(0, 0, "split", 0, 2), (0, 1, "split", 2, 2), (1, 2, "split", 4, 2), (1, 3, "split", 6, 2)],
        )

    def test_replicated_heads_are_read_once_by_each_rank_that_holds_them(self):
        result = transfer(*LLAMA, *connector(), "-tp", 4, "--decode-tp", 16)
        self.assertEqual(shares(result, *self.KEYS), [(n, n // 4, "replicated", n // 2, 1) for n in range(16)])
        self.assertEqual(result["transfer"]["bytes"], 512 * MIB // 8)

    def test_a_latent_is_read_whole_from_one_rank(self):
        result = transfer("sample:DeepSeek-V3", *BUDGET, *connector(), "-tp", 8, "--decode-tp", 2)
        size = 61 * 8192 * 576 * 2
        self.assertEqual(shares(result, "prefill_rank", "spread", "bytes"), [(0, "whole", size), (4, "whole", size)])

    def test_a_state_is_cut_by_ranks_even_where_heads_are_replicated(self):
        result = transfer(*HYBRID, "-tp", 4, "--decode-tp", 2)
        state = 36 * (3 * 8192 + 32 * 128 * 128) * 2 // 4
        found = [share for share in shares(result, *self.KEYS, "bytes") if share[2] == "state"]
        self.assertEqual(found, [(rank // 2, rank, "state", rank, 1, state) for rank in range(4)])

    def test_heads_that_every_rank_holds_are_read_whole(self):
        self.write(golden_config("zaya", "families/models.json"), "config.json")
        equal, wider = (transfer(self.folder, *BUDGET, *connector(), "--decode-tp", n)["transfer"] for n in (1, 2))
        self.assertEqual((wider["incompatibilities"], wider["bytes"]), ([], equal["bytes"]))

    def test_pipeline_stages_are_paired_by_their_layers(self):
        result = transfer(*LLAMA, *connector(), "-pp", 2, "--decode-flags", "-pp 1")
        self.assertEqual(shares(result, "prefill_rank", "bytes"), [(0, 256 * MIB), (1, 256 * MIB)])

    def test_every_element_of_a_decode_rank_comes_from_its_own_place(self):
        """Each run is followed back through the strides of both sides, with no use of the pairing rules."""
        config = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "num_hidden_layers": 1}
        config |= {"hidden_size": 768, "num_attention_heads": 24, "intermediate_size": 768, "torch_dtype": "float16"}
        choose = random.Random(6).choice
        for _ in range(24):
            heads = choose([2, 6, 12])
            ranks = [choose([n for n in (1, 2, 3, 4, 6, 12) if heads % n == 0 or n % heads == 0]) for _ in "pd"]
            words = ["--engine", choose(["vllm-0.10.2", "vllm-0.24.0", "vllm"]), "--block-size", 16, "-tp", ranks[0]]
            words += ["--decode-tp", ranks[1], "--decode-rank", (rank := choose(range(ranks[1])))]
            words += [f"VLLM_KV_CACHE_LAYOUT={choose(['HND', 'NHD'])}", "--max-model-len", 16, *BUDGET[:2]]
            (self.folder / "config.json").write_text(json.dumps(config | {"num_key_value_heads": heads}))
            with self.subTest(heads=heads, words=words):
                prefill = transfer(self.folder, *words)
                wanted = self.elements(prefill["transfer"]["decode"], heads, rank)
                arrived = Counter()
                for lane in prefill["transfer"]["lanes"]:
                    held = self.elements(prefill, heads, lane["prefill_rank"])
                    for indices in itertools.product(*(range(each["count"]) for each in lane["repeats"])):
                        source, target = (
                            lane[end]["offset_bytes"]
                            + sum(index * each[f"{end}_stride_bytes"] for index, each in zip(indices, lane["repeats"]))
                            for end in ("from", "to")
                        )
                        for at in range(0, lane["length_bytes"], 64):
                            arrived[target + at, held[source + at]] += 1
                self.assertEqual(arrived, Counter(wanted.items()))

    @staticmethod
    def elements(result, heads, rank):
        """Which of the model's values each 64 bytes of id 0 hold."""
        (view,) = result["views"]
        first = rank * heads // result["plan"]["tensor_parallel"]
        steps = {"block": [0], "element": range(0, view["shape"][-1], 32)}
        found = {}
        for index in itertools.product(*(steps.get(kind, range(n)) for kind, n in zip(view["axes"], view["shape"]))):
            named = dict(zip(view["axes"], index))
            named["head"] += first
            found[2 * sum(at * stride for at, stride in zip(index, view["strides"]))] = tuple(sorted(named.items()))
        return found


class Incompatible(ProgramTest):
    def test_the_field_is_named(self):
        windows = ["sample:gemma-3-27b-it", *BUDGET]
        drafts = json.dumps({"method": "mtp", "num_speculative_tokens": 1})
        cases = {
            "block size": (OLD, "--block-size 32"),
            "kernel block": (
                [*LLAMA, "--block-size", 128, "--engine", "vllm-0.24.0"],
                "--attention-backend FLASHINFER",
            ),
            "layout": (LLAMA, "VLLM_KV_CACHE_LAYOUT=NHD"),
            "dtype": (LLAMA, "--kv-cache-dtype fp8"),
            "groups": (windows, "--disable-hybrid-kv-cache-manager"),
            "draft layers": (["sample:DeepSeek-V3", *BUDGET], f"--speculative-config '{drafts}'"),
            "tensor parallelism": ([*OLD, "-tp", 2], "-tp 1"),
            "release": (LLAMA, "--engine vllm-0.27.1 --block-size 64"),
            "model": (LLAMA, """--hf-overrides '{"head_dim": 64}'"""),
            "connector": (LLAMA, "--kv-transfer-config '{}'".format(connector("MooncakeConnector")[1])),
        }
        for field, (both, decode) in cases.items():
            with self.subTest(field):
                result = transfer(*both, *connector(), "--decode-flags", decode)
                self.assertIn(field, [each["field"] for each in result["transfer"]["incompatibilities"]])
                titles = [each["title"] for each in result["findings"] if each["rule"] == "pd-incompatible"]
                self.assertTrue(any(title.endswith(field) for title in titles), titles)

    def test_a_hybrids_block_follows_its_ranks_and_the_advice_pins_it(self):
        words = [*HYBRID, *connector(), "VLLM_SSM_CONV_STATE_LAYOUT=DS", "-tp", 2, "--decode-tp", 4, "--device-gib=140"]
        (found,) = transfer(*words)["transfer"]["incompatibilities"]
        self.assertEqual(found["field"], "block size")
        self.assertEqual(faults(transfer(*words, *found["advice"].rstrip(".").split()[-2:])), {})

    def test_a_decode_server_that_does_not_start_is_an_error(self):
        result = transfer(*LLAMA, "--decode-flags", "--kv-cache-memory-bytes 100M")
        self.assertIn("decode side", faults(result)["does-not-start"]["title"])

    def test_the_region_limit_and_alignment_of_either_side_count(self):
        words = [*LLAMA, *connector("MooncakeConnectorV1"), "--engine", "ascend-pr3007"]
        deep = ["--hf-overrides", '{"num_hidden_layers": 130}']
        self.assertNotIn("too-many-regions", faults(transfer(*words, *deep, "-pp", 2)))
        result = transfer(*words, *deep, "-pp", 2, "--decode-flags", "-pp 1")
        self.assertEqual(faults(result)["too-many-regions"]["figures"], {"regions": 260, "limit": 256})
        self.assertIn("transfer-misaligned", faults(transfer("sample:ascend-pr3404", *connector())))

    def test_what_is_not_modelled_gives_no_figure(self):
        result = transfer("sample:DeepSeek-V3", *BUDGET, "-tp", 8, "--decode-flags", "-dcp 2")
        self.assertIsNone(result["transfer"]["descriptors"])
        self.assertIn("not modelled", caveats(result))


class Sources(ProgramTest):
    def test_two_sources_are_the_long_form_of_decode_tp(self):
        for ranks in (1, 2):
            output("inspect", *OLD, *connector(), "-tp", ranks, "-o", self.folder / f"{ranks}.json")
        long = transfer(self.folder / "1.json", self.folder / "2.json")["transfer"]
        self.assertEqual(long["lanes"], transfer(self.folder / "1.json", "--decode-tp", 2)["transfer"]["lanes"])
        self.assertEqual(lengths(long), {16 * KIB: 16384})

    def test_a_saved_transfer_reopens_as_it_was(self):
        path = self.folder / "saved.json"
        output("transfer", *HYBRID, *connector(), "-tp", 2, "--decode-tp", 4, "--decode-rank", 3, "-o", path)
        for command in ("inspect", "transfer"):
            self.assertEqual(run(command, path, "--format", "json").stdout, path.read_text())
        again = transfer(path, "VLLM_SSM_CONV_STATE_LAYOUT=DS")
        self.assertEqual(
            (again["transfer"]["decode_rank"], again["transfer"]["decode"]["plan"]["tensor_parallel"]), (3, 4)
        )

    def test_a_damaged_lane_is_refused(self):
        for key, value in (("buffer", 99), ("group", 1), ("steps_per_block", 0)):
            saved = transfer(*LLAMA)
            saved["transfer"]["lanes"][0]["to"][key] = value
            self.assert_fails(run("inspect", "-", input=json.dumps(saved)), 2, "transfer")

    def test_bad_input_names_its_side(self):
        self.assert_fails(run("transfer"), 2, "needs a source")
        self.assert_fails(run("transfer", *LLAMA, "--decode-rank", 1), 2, "decode side", "rank")
        self.assert_fails(run("transfer", *LLAMA, "--decode-tp", 0), 2, "--decode-tp")
        self.assert_fails(run("transfer", "sample:proposed", "--decode-tp", 2), 2, "--decode-tp")

    def test_the_text_leads_with_the_answer(self):
        text = run("transfer", *OLD, *connector(), "--decode-tp", 2).stdout
        self.assertIn("reads 256 MiB from prefill rank 0 in 16,384", text.splitlines()[0])
        self.assertRegex(text, r"1 +0 +heads 4-7 of 8 +16,384 +256 MiB")
        self.assertIn("kvatlas transfer sample:Llama-3.1-8B", text)


class Consumers(ProgramTest):
    def layout(self, ids, stride, payload, **more):
        view = {"layer": 0, "buffer": 0, "dtype": "uint8", "shape": [ids, 32, payload // 32]}
        layout = {"format": "kvatlas-capture", "version": 1, "num_blocks": ids, "block_size": 32, "max_model_len": 64}
        layout |= {"buffers": [{"size": ids * stride}], "views": [view | {"strides": [stride, payload // 32, 1]}]}
        return self.write(layout | more)

    def test_a_range_sized_by_the_payload_loses_the_highest_ids(self):
        """vllm-ascend's pull request 16129: 114 MiB were registered, 116 were needed, and block 28,738 failed."""
        path = self.layout(28743, 4160, 4096, transfer_alignment=2 * MIB)
        short = faults(inspect(path, "--registered", "dense"))["region-short"]
        expected = {"registered_bytes": 114 * MIB, "required_bytes": 116 * MIB, "first_block": 28735}
        self.assertEqual(short["figures"], expected)
        self.assertEqual(short["focus"]["bytes"], {"begin": 28735 * 4160, "end": 28735 * 4160 + 4096})
        self.assertIn(
            "not registered from id 28,735", run("inspect", path, "--registered", "dense", "--format", "svg").stdout
        )
        self.assertNotIn("region-short", faults(inspect(path, "--registered", "strided")))

    def test_the_same_follows_from_deepseek_v4_on_ascend(self):
        """The indexer's scales lie between its keys, so a range of keys alone falls short."""
        self.write(golden_config("DeepSeek-V4-Flash"), "config.json")
        words = [self.folder, "--engine", "ascend-0.23.0", "-tp", 8, "--block-size", 32, "--max-model-len", 8192]
        words += ["--num-gpu-blocks-override", 28743, "--kv-cache-memory-bytes", "200G"]
        words += connector("MooncakeConnectorV1")
        expected = {"registered_bytes": 114 * MIB, "required_bytes": 116 * MIB, "first_block": 28735}
        self.assertEqual(faults(inspect(*words, "--registered", "dense"))["region-short"]["figures"], expected)
        self.assertNotIn("region-short", faults(inspect(*words, "--registered", "strided")))

    def test_ranges_that_overlap_name_the_first_id_in_both(self):
        ranges = [{"buffer": 0, "offset_bytes": begin * KIB, "size": 60 * KIB} for begin in (0, 40)]
        path = self.layout(100, KIB, KIB, registered=ranges)
        found = faults(inspect(path))
        self.assertEqual(list(found), ["region-overlap"])
        self.assertEqual(
            (found["region-overlap"]["bytes"], found["region-overlap"]["figures"]["first_block"]), (20 * KIB, 40)
        )
        self.assertIn("registered twice from id 40", run("inspect", path, "--format", "svg").stdout)

    def test_each_preset_is_wrong_just_where_its_assumption_is(self):
        cases = [
            (OLD, set()),
            ([*LLAMA, "VLLM_KV_CACHE_LAYOUT=BLHNC"], {"dense"}),
            (LLAMA, {"storage"}),
            ([*LLAMA, "--engine=vllm-0.24.0", "--attention-backend=FLASHINFER", "--block-size=128"], {"kernel-block"}),
        ]
        for (words, wrong), preset in itertools.product(cases, ("strided", "dense", "storage", "kernel-block")):
            with self.subTest(words=words, preset=preset):
                found = faults(inspect(*words, "--accessor", preset)).get("accessor-mismatch")
                self.assertEqual(found and found["figures"]["first_block"], 1 if preset in wrong else None)


if __name__ == "__main__":
    unittest.main()
