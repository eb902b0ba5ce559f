"""Proposals as a user edits them."""

import json
import unittest

from program import MIB, ROOT, ProgramTest, golden_config, inspect, output, rules, run, sample_config

SMALL = ["--max-model-len", "2048", "--kv-cache-memory-bytes", "256M"]
ATTENTION = ["blocks * rows", "tokens", "heads", "width"]


def paged(source="cache", stride="page"):
    """Views in which an id is the same page for K, V and state."""
    shapes = {"k": ATTENTION, "v": ATTENTION, "conv": ["blocks", "tokens", "width"]}
    shapes["ssm"] = ["blocks", "heads", "width", "width2"]
    return [
        {"view": role, "of": source, "offset": "layer_offset", "block_stride": stride, "shape": shape}
        for role, shape in shapes.items()
    ]


def for_tensors(*steps):
    return [{"for": "tensor", "do": list(steps)}]


WHOLE = {"allocate": "cache", "size": "tensor_size"}


class Proposals(ProgramTest):
    def propose(self, steps, sample="ascend-pr3404", **keys):
        """A step takes one line, from line 3."""
        tie = json.loads(output("export-layout", f"sample:{sample}", *SMALL))["scenario"]
        head = json.dumps({"format": "kvatlas-layout", "version": 2, **keys})[:-1]
        body = json.dumps(steps).replace("[{", "[\n{").replace("}, {", "},\n{")
        return self.write(f'{head}, "steps": {body},\n"scenario": {json.dumps(tie)}}}\n')

    def test_a_stride_of_one_page_cures_the_collision_on_real_memory(self):
        broken = inspect("sample:ascend-pr3404", *SMALL, "--allocate", "host", "--verify")
        cured = inspect(self.propose(for_tensors(WHOLE, *paged())), "--allocate", "host", "--verify")
        self.assertGreater(broken["verification"]["corrupted_blocks"], 0)
        self.assertEqual((cured["verification"]["corrupted_blocks"], rules(cured, "error")), (0, set()))
        for key in ("requests_that_fit", "allocated_bytes", "num_blocks"):
            self.assertEqual(cured["summary"][key], broken["summary"][key])

    def test_a_buffer_for_each_layer_is_a_duplicate(self):
        steps = [{"for": "layer", "do": [{"allocate": "cache", "size": "blocks * page"}, *paged()]}]
        result = inspect(self.propose(steps))
        self.assertEqual(result["ledger"]["duplicate"], 3 * result["summary"]["planned_bytes"])

    def test_larger_pages_are_padding_and_no_duplicate(self):
        own = inspect("sample:ascend-pr3404", *SMALL)
        steps = [{"for": "slot", "do": [{"allocate": "cache", "size": "blocks * wide"}, *paged(stride="wide")]}]
        result = inspect(self.propose(steps, define={"wide": "2 * page"}, blocks="budget / (2 * block_bytes)"))
        self.assertEqual(result["summary"]["num_blocks"], own["summary"]["num_blocks"] // 2)
        self.assertEqual(result["groups"][0]["page_size_bytes"], 2 * own["groups"][0]["page_size_bytes"])
        self.assertEqual((result["ledger"]["duplicate"], result["ledger"]["padding_layers"]), (0, 0))
        self.assertEqual(rules(result, "error"), set())

    def test_concatenating_loses_the_alignment_that_aligning_gave(self):
        aligned = [
            {"allocate": "raw", "size": "tensor_size + 2 * MiB"},
            {"align": "cache", "of": "raw", "to": "2 * MiB", "size": "tensor_size"},
        ]
        kept = inspect(self.propose(for_tensors(*aligned, *paged())))
        self.assertEqual(kept["ledger"]["alignment_padding"], 12 * 2 * MIB)
        self.assertEqual(kept["views"][0]["guaranteed_alignment"], 2 * MIB)
        joined = for_tensors(*aligned, {"concatenate": "joined", "of": ["cache"]}, *paged("joined"))
        lost = inspect(self.propose(joined))
        self.assertLess(lost["views"][0]["guaranteed_alignment"], 2 * MIB)
        self.assertEqual(
            lost["summary"]["peak_bytes"], kept["summary"]["peak_bytes"] + kept["summary"]["planned_bytes"]
        )

    def test_k_and_v_can_part_where_the_engine_joins_them(self):
        parts = [{"allocate": role, "size": f"blocks * {role}.bytes"} for role in "kv"]
        views = [{"view": role, "of": role, "shape": ATTENTION} for role in "kv"]
        result = inspect(self.propose([{"for": "layer", "do": parts + views}], "dense"))
        own = inspect("sample:dense", *SMALL)
        self.assertEqual((len(result["buffers"]), result["ledger"]), (64, own["ledger"]))

    def test_a_mistake_is_named_at_its_line(self):
        k, *others = paged()
        short = k | {"shape": ["blocks * rows", "tokens", "heads", "width / 2"]}
        for steps, line, reason in [
            ([WHOLE | {"size": "tensor_sise"}, *paged()], 3, "`tensor_sise` is not a name"),
            ([WHOLE | {"size": "page +"}, *paged()], 3, "malformed"),
            ([WHOLE | {"size": "0 - page"}, *paged()], 3, "whole number"),
            ([WHOLE | {"size": "1 / 0"}, *paged()], 3, "whole number"),
            ([WHOLE | {"size": "layer"}, *paged()], 3, "for layer"),
            ([WHOLE | {"sice": 1}, *paged()], 3, 'no key "sice"'),
            ([WHOLE, k | {"of": "cash"}, *others], 4, 'makes "cash"'),
            ([WHOLE, k | {"view": "key"}, *others], 4, "no role"),
            ([WHOLE, k | {"offset": 1}, *others], 4, "not whole bfloat16"),
            ([WHOLE, k | {"order": ["blocks"]}, *others], 4, "each axis once"),
            ([WHOLE, k, k, *others], 5, "from line 4 already"),
            ([WHOLE, k, *others[1:]], 4, "needs a view of v"),
            ([WHOLE, short, *others], 5, "hold only"),
            ([WHOLE, {"slice": "s", "of": "cache", "offset": 1, "size": "tensor_size"}], 4, "1 B past the end"),
            ([WHOLE, {"align": "s", "of": "cache", "to": "2 * MiB", "size": "tensor_size"}], 4, "needs 2 MiB more"),
        ]:
            with self.subTest(reason):
                self.assert_fails(run("inspect", self.propose(for_tensors(*steps))), 2, f"line {line} ", reason)
        circular = self.propose(for_tensors(WHOLE | {"size": "a"}, *paged()), define={"a": "a + a"})
        self.assert_fails(run("inspect", circular), 2, "line 3 ", "defined by itself")
        names = {name: "+".join([after] * 150) for name, after in zip("abcde", "bcde1")}
        self.assert_fails(run("inspect", self.propose([WHOLE | {"size": "a"}], define=names)), 2, "limit")

    def test_a_file_as_editors_save_it_is_the_same(self):
        text = output("export-layout", "sample:ascend-pr3404")
        own = inspect("sample:ascend-pr3404")["views"]
        commented = text.replace('"steps": [', '"steps": [ // "{" , é\n /* ] */').replace("]}\n ]", "]},\n ]")
        for name, content in {
            "Windows": text.replace("\n", "\r\n").encode("utf-8-sig"),
            "UTF-16": text.encode("utf-16"),
            "comments": commented.encode(),
            "sorted": json.dumps(json.loads(text), indent=4, sort_keys=True).encode(),
        }.items():
            with self.subTest(name):
                self.assertEqual(inspect(self.write(content))["views"], own)

    def test_a_saved_result_and_a_second_export_keep_the_steps(self):
        path = self.propose(for_tensors(WHOLE, *paged()))
        output("inspect", path, "-o", self.folder / "result.json")
        again = json.loads(output("export-layout", self.folder / "result.json", "-tp", "2"))
        self.assertEqual(again["steps"], json.loads(path.read_text())["steps"])
        self.assertEqual(again["scenario"]["flags"][-2:], ["-tp", "2"])
        self.assertEqual(inspect(self.folder / "result.json", "-tp", "2")["views"], inspect(path, "-tp", "2")["views"])

    def test_it_holds_no_absolute_path(self):
        model = sample_config("Llama-3.1-8B")
        self.write(golden_config("EAGLE3-Llama-8B", "drafts.json"), "config.json")
        draft = json.dumps({"method": "eagle3", "model": str(self.folder), "num_speculative_tokens": 2})
        text = output("export-layout", model, "--speculative-config", draft)
        self.assertNotRegex(text, r'"/\w')
        own = inspect(model, "--speculative-config", draft)
        self.assertEqual(inspect("-", input=text)["views"], own["views"])

    def test_it_applies_to_another_model(self):
        (self.folder / "dense.json").write_text(output("export-layout", "sample:dense"))
        model = sample_config("gemma-3-27b-it")
        other = inspect(self.folder / "dense.json", "--model", model)
        self.assertEqual({view["layer"] for view in other["views"]}, set(range(62)))

    def test_the_fixture_of_version_2_opens(self):
        result = inspect(ROOT / "tests/document/fixtures/layout-version-2.json")
        self.assertEqual((len(result["buffers"]), rules(result, "error")), (12, set()))


if __name__ == "__main__":
    unittest.main()
