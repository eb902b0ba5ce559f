"""Captures of real engines, and proposed layouts, through the command line."""

import copy
import json
import shlex
import unittest

from program import ROOT, ProgramTest, inspect, run

try:
    import jsonschema
except ImportError:
    jsonschema = None

FIXTURES = sorted((ROOT / "tests/captures").glob("vllm-*.json"))
PROPOSED = json.loads((ROOT / "samples/recordings/proposed.json").read_text())


def ranks_of(name):
    return json.loads((ROOT / f"tests/captures/vllm-{name}.json").read_text())["results"]


def faults(result):
    return {finding["rule"] for finding in result["findings"] if finding["severity"] != "info"}


def without(capture, *keys):
    return {key: value for key, value in capture.items() if key not in keys}


class WithFolder(ProgramTest):
    def write(self, value, name="given.json"):
        (self.folder / name).write_text(json.dumps(value))
        return self.folder / name

    def assert_refused(self, value, *named):
        self.assert_fails(run("inspect", self.write(value)), 2, *named)


class Captures(WithFolder):
    def test_each_rank_is_shown_as_recorded_and_agrees_with_the_prediction(self):
        self.assertEqual(len(FIXTURES), 13)
        for path in FIXTURES:
            for capture in json.loads(path.read_text())["results"]:
                with self.subTest(path.name, rank=capture["rank"]):
                    result = inspect(path, "--rank", capture["rank"])
                    self.assertEqual(result["provenance"], "captured")
                    self.assertEqual(faults(result), {"does-not-start"} if "error" in capture else set())
                    self.assertGreaterEqual(len(result["agreement"]["checks"]), 5)
                    self.assertEqual(result["summary"]["num_blocks"], capture["num_blocks"])
                    for part, keys in (
                        ("buffers", ("address", "size")),
                        ("views", ("shape", "strides", "offset_bytes")),
                    ):
                        shown, recorded = (
                            [[each[key] for key in keys] for each in side.get(part, [])] for side in (result, capture)
                        )
                        self.assertEqual(shown, recorded)

    def test_every_wrapping_gives_one_result(self):
        ranks = ranks_of("0.10.2-pipeline")
        for capture in ranks:
            self.write(capture, f"rank-{capture['rank']}.json")
        expected = inspect(self.folder)["views"]
        self.assertTrue(expected)
        for value in (ranks, ranks[::-1], {"results": ranks}, ranks[0]):
            for text in (json.dumps(value), "\ufeff" + json.dumps(value, indent=2).replace("\n", "\r\n")):
                self.assertEqual(inspect("-", input=text)["views"], expected)

    def test_it_survives_saving_and_its_command_repeats_it(self):
        for name in ("0.35.0-pipeline", "0.10.2-crash", "0.35.0-nixl"):
            first = inspect(ROOT / f"tests/captures/vllm-{name}.json", env={"VLLM_KV_CACHE_LAYOUT": "NHD"})
            self.assertEqual(first["provenance"], "captured")
            self.assertEqual(inspect(self.write(first)), first)
            again = inspect(*shlex.split(first["command"])[2:])
            self.assertEqual((again["provenance"], again["summary"]), ("captured", first["summary"]))
        other = inspect(self.write(inspect(self.write(ranks_of("0.35.0-pipeline")))), "--rank", 1)
        self.assertEqual(other["buffers"][0]["address"], ranks_of("0.35.0-pipeline")[1]["buffers"][0]["address"])

    def test_an_edit_turns_it_into_a_prediction(self):
        path = self.write(ranks_of("0.10.2-nixl"))
        edited = inspect(path, "--kv-cache-dtype", "fp8")
        self.assertEqual((edited["provenance"], edited["buffers"][0]["address"]), ("predicted", None))
        self.assertEqual(edited["groups"][0]["page_size_bytes"] * 2, inspect(path)["groups"][0]["page_size_bytes"])

    def test_a_plan_alone_gives_capacity_and_comparison(self):
        fork = without(ranks_of("0.35.0-nixl")[0], "buffers", "views", "registered") | {"stage": "planned"}
        fork["launch"] |= {"engine": "vllm-0.1.dev1+fork", "config": {"model_type": "ours"}}
        small = self.write(fork)
        summary = inspect(small)["summary"]
        # 383 blocks besides the null block, and 32 to a request.
        self.assertEqual([summary[key] for key in ("requests_that_fit", "allocated_bytes", "starts")], [11, None, None])
        self.assertEqual(inspect(small, "--request-len", 64)["summary"]["requests_that_fit"], 383)
        fork["num_blocks"] *= 2
        fork["planned"][0]["size"] *= 2
        compared = json.loads(run("compare", small, self.write(fork, "b.json"), "--format", "json").stdout)
        self.assertEqual(
            compared["verdict"]["headline"],
            "B holds 23 requests of 2,048 tokens in place of 11, and plans 96 MiB more.",
        )
        self.assertIsNone(compared["changes"]["allocated_bytes"])

    def test_a_fault_that_cannot_be_checked_has_not_gone(self):
        for form in ("text", "csv", "svg"):
            text = run("compare", "sample:ascend-pr3404", "sample:snapshot", "--format", form).stdout
            self.assertIn("not compared", text)
            self.assertNotRegex(text, r"(?i)\bgone\b|removes|keeps no cache|no tensor changed")

    def test_faults_of_a_capture_are_found(self):
        def changed(change, name="0.10.2-nixl"):
            capture = ranks_of(name)[0]
            for view in capture["views"]:
                del view["address"]
            change(capture)
            return faults(inspect(self.write(capture)))

        def unshare(capture):
            capture["buffers"].append({"size": capture["buffers"][0]["size"], "address": 1 << 40})
            capture["views"][-1]["buffer"] = len(capture["buffers"]) - 1

        self.assertIn("duplicate-allocation", changed(unshare, "0.10.2-sliding"))
        self.assertIn("block-collision", changed(lambda c: c["views"][1].update(offset_bytes=4096), "0.35.0-nixl"))
        self.assertIn("transfer-misaligned", changed(lambda c: c.update(transfer_alignment=1 << 21)))
        self.assertIn("region-short", changed(lambda c: c["registered"][0].update(size=4096)))
        self.assertEqual(changed(lambda c: c["memory"].update(budget=1 << 30)), {"prediction-mismatch"})

    def test_bare_tensors_leave_their_use_unknown(self):
        capture = ranks_of("0.10.2-hybrid")[0]
        bare = {key: capture[key] for key in ("format", "version", "stage", "num_blocks", "buffers", "views")}
        result = inspect(self.write(bare | {"stage": "allocated"}), "--allocate", "host", "--verify")
        self.assertEqual((faults(result), result["summary"]["requests_that_fit"]), ({"not-modelled"}, None))
        self.assertEqual(result["ledger"]["unknown"], sum(buffer["size"] for buffer in capture["buffers"]))
        self.assertNotIn("kv", result["ledger"])
        self.assertEqual(result["verification"]["corrupted_blocks"], 0)

    def test_secrets_stay_out(self):
        self.assertFalse(any("hf_secret" in path.read_text() for path in FIXTURES))
        capture = ranks_of("0.35.0-nixl")[0]
        capture["launch"]["flags"] += ["--api-key", "sk-private"]
        capture["error"] = "OSError: cannot reach redis://user:private@cache"
        capture["launch"]["env"]["HF_TOKEN"] = "hf_private"
        self.assertNotIn("private", json.dumps(inspect(self.write(capture))))

    def test_files_of_two_runs_are_refused(self):
        self.assert_refused(ranks_of("0.35.0-pipeline")[:1] * 2, "rank 0 is there twice")
        self.assert_refused([ranks_of("0.35.0-pipeline")[0], ranks_of("0.10.2-pipeline")[1]], "different runs")

    def test_the_script_is_printed_whole(self):
        self.assertEqual(run("capture-script").stdout, (ROOT / "resources/kvatlas_capture.py").read_text())


class ProposedLayouts(WithFolder):
    def verified(self, layout):
        return inspect(self.write(layout), "--allocate", "host", "--verify")

    def test_the_sample_is_clean_on_real_memory(self):
        result = self.verified(PROPOSED)
        self.assertEqual((faults(result), result["verification"]["corrupted_blocks"]), (set(), 0))
        # Half of the ids hold two pages of attention, and half two states.
        self.assertEqual(result["verification"]["bytes_checked"], 512 * 2 * (65536 + 6144 + 57344))
        self.assertEqual((result["buffers"][0]["address"] + result["views"][0]["offset_bytes"]) % (1 << 21), 0)
        # 1,023 ids, and 128 + 1 to a request.
        self.assertEqual((result["summary"]["requests_that_fit"], result["summary"]["starts"]), (7, None))
        self.assertEqual(inspect(self.write(result)), result)

    def test_a_collision_is_found_and_really_corrupts(self):
        layout = copy.deepcopy(PROPOSED)
        layout["views"][3]["strides"][0] = 7 * 64 * 32
        result = self.verified(layout)
        self.assertIn("block-collision", faults(result))
        self.assertGreater(result["verification"]["corrupted_blocks"], 0)

    def test_consumers_are_checked(self):
        for part, index, change, rule in (
            ("accessors", 0, {"preset": "dense"}, "accessor-mismatch"),
            ("accessors", 1, {"block_stride_bytes": 65536}, "accessor-mismatch"),
            ("registered", 0, {"size": 1 << 26}, "region-short"),
            ("buffers", 0, {"alignment": 4096}, "transfer-misaligned"),
            ("buffers", 0, {"size": 1 << 26}, "block-out-of-range"),
        ):
            layout = copy.deepcopy(PROPOSED)
            layout[part][index] |= change
            self.assertIn(rule, faults(inspect(self.write(layout))), change)

    def test_mistakes_name_their_key(self):
        for change, named in (
            ({"stride": [1]}, 'views[0] has the unknown key "stride"'),
            ({"strides": [1]}, "views[0].strides"),
            ({"buffer": "heap"}, "views[0].buffer"),
            ({"dtype": "bf16"}, "bfloat16"),
            ({"shape": [1024, 2, -8, 16, 128]}, "views[0].shape[2]"),
            ({"layer": 9}, "in no group"),
            ({"shape": [2**62, 2, 8, 16, 128]}, "given.json"),
        ):
            layout = copy.deepcopy(PROPOSED)
            layout["views"][0] |= change
            self.assert_refused(layout, named)
        self.assert_refused(PROPOSED | {"views": PROPOSED["views"] * 700}, "limit of 4,096")
        self.assert_refused(PROPOSED | {"version": 2}, "version 2")

    @unittest.skipUnless(jsonschema, "needs jsonschema")
    def test_the_schema_takes_what_the_reader_takes(self):
        validator = jsonschema.Draft202012Validator(json.loads(run("capture-schema").stdout))
        validator.check_schema(validator.schema)
        for capture in [PROPOSED, *(rank for path in FIXTURES for rank in json.loads(path.read_text())["results"])]:
            validator.validate(capture)
        for wrong in (
            without(PROPOSED, "num_blocks"),
            PROPOSED | {"view": []},
            PROPOSED | {"accessors": [{"view": 0}]},
        ):
            self.assertFalse(validator.is_valid(wrong))
            self.assert_refused(wrong)


if __name__ == "__main__":
    unittest.main()
