"""Captures of real engines, and proposed layouts, through the command line."""

import copy
import json
import shlex
import unittest

from program import ROOT, ProgramTest, compare, inspect, rules, run

try:
    import jsonschema
except ImportError:
    jsonschema = None

FIXTURES = sorted((ROOT / "tests/captures").glob("vllm-*.json"))
PROPOSED = json.loads((ROOT / "samples/recordings/proposed.json").read_text())


def ranks_of(name):
    return json.loads((ROOT / f"tests/captures/vllm-{name}.json").read_text())["results"]


def faults(result):
    return rules(result) - rules(result, "info")


def without(capture, *keys):
    return {key: value for key, value in capture.items() if key not in keys}


class CaptureTest(ProgramTest):
    def assert_refused(self, value, *named):
        self.assert_fails(run("inspect", self.write(value)), 2, *named)


class Captures(CaptureTest):
    def test_each_rank_is_shown_as_recorded_and_agrees_with_the_prediction(self):
        self.assertEqual(len(FIXTURES), 23)
        for path in FIXTURES:
            for capture in json.loads(path.read_text())["results"]:
                with self.subTest(path.name, rank=capture["rank"]):
                    result = inspect(path, "--rank", capture["rank"])
                    self.assertEqual(result["provenance"], "captured")
                    self.assertNotIn("uncovered-bytes", rules(result))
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

    def test_the_resolved_layout_holds_for_the_captured_run_alone(self):
        (capture,) = ranks_of("0.36.0-nixl")
        # A connector that kvatlas does not know, and that asks for NIXL's layout.
        capture["launch"]["flags"] = [word.replace("Nixl", "Private") for word in capture["launch"]["flags"]]
        result = inspect(self.write(capture))
        self.assertNotIn("prediction-mismatch", faults(result))
        self.assertNotIn("VLLM_KV_CACHE_LAYOUT", result["command"])
        del capture["launch"]["resolved_env"]
        self.assertIn("prediction-mismatch", faults(inspect(self.write(capture))))

    def test_a_draft_is_planned_again_from_the_capture_alone(self):
        saved = self.write(inspect(ROOT / "tests/captures/vllm-0.36.0-draft.json"))
        self.assertEqual(inspect(saved, "--kv-cache-dtype", "fp8")["groups"][0]["layers"], [0, 1, 2, 3, 4])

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
        compared = compare(small, self.write(fork, "b.json"))
        self.assertEqual(
            compared["verdict"]["headline"],
            "after holds 23 requests of 2,048 tokens in place of 11 and plans 96 MiB more.",
        )
        self.assertIsNone(compared["changes"]["allocated_bytes"])

    def test_requests_follow_the_scheduler_though_the_model_is_unknown(self):
        for name in ("0.35.0-sliding", "0.10.2-sliding", "0.35.0-hybrid"):
            with self.subTest(name):
                capture = ranks_of(name)[0]
                known = inspect(self.write(capture))["capacity"]
                self.assertGreater(known["requests"], known["at_prefill_peak"])
                capture["launch"]["config"] = {"model_type": "ours"}
                unknown = inspect(self.write(capture))["summary"]["requests_that_fit"]
                # The capture rounds a window up to whole blocks.
                self.assertIn(known["requests"] - unknown, (0, 1))
        bare = inspect(self.write(without(ranks_of("0.35.0-sliding")[0], "launch")))
        # 1,535 blocks, and 7 windows of 17 and 32 blocks to a request.
        self.assertEqual(bare["summary"]["requests_that_fit"], 10)
        self.assertIn("More may run", json.dumps(bare))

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


class UncoveredBytes(CaptureTest):
    """Views of 64 MiB in a larger buffer."""

    def result(self, spare, offsets=(0,), buffer=None, **keys):
        view = {"buffer": 0, "dtype": "bfloat16", "shape": [1024, 2, 16, 8, 128]}
        layout = {
            "format": "kvatlas-capture",
            "version": 1,
            "num_blocks": 1024,
            "block_size": 16,
            "max_model_len": 2048,
            "groups": [{"layers": list(range(len(offsets)))}],
            "buffers": [{"size": (64 << 20) * len(offsets) + spare} | (buffer or {})],
            "views": [view | {"layer": layer, "offset_bytes": offset} for layer, offset in enumerate(offsets)],
        }
        return inspect(self.write(layout | keys))

    def assert_split(self, result, slack, uncovered):
        found = {each["rule"]: each["bytes"] for each in result["findings"]}
        self.assertEqual((found.get("alignment-padding", 0), found.get("uncovered-bytes", 0)), (slack, uncovered))
        self.assertFalse(found.keys() & {"duplicate-allocation", "padding-layers", "page-padding"})
        ledger, null_block = result["ledger"], 65536 * len(result["views"])
        self.assertEqual((ledger["alignment_padding"], ledger["unused"]), (slack, uncovered + null_block))
        self.assertEqual(ledger["kv"], 1023 * null_block)
        self.assertEqual(inspect(self.write(result, "saved.json")), result)

    def test_a_proposal_has_only_the_slack_that_it_asks_for(self):
        huge = 2 << 20
        self.assert_split(self.result(960 << 20), 0, 960 << 20)
        self.assert_split(self.result(huge), 0, huge)
        self.assert_split(self.result(huge, transfer_alignment=huge), huge, 0)
        self.assert_split(self.result(960 << 20, transfer_alignment=huge), 0, 960 << 20)
        self.assert_split(self.result(960 << 20, buffer={"alignment": huge}), huge, 960 << 20)
        self.assert_split(self.result(32 << 20, (0, 96 << 20), transfer_alignment=huge), 0, 32 << 20)

    def test_a_gap_before_a_boundary_is_slack(self):
        boundary = 3 << 20  # 64 MiB is no multiple of it, and 66 MiB is.
        aligned = self.result(2 << 20, (0, 66 << 20), buffer={"alignment": boundary})
        self.assert_split(aligned, boundary + (2 << 20), 0)
        self.assert_split(self.result(1 << 20, (0, 65 << 20), buffer={"alignment": boundary}), boundary, 1 << 20)

    def test_a_capture_shows_its_alignment_in_its_addresses(self):
        def captured(spare, head, address, **keys):
            return self.result(spare, (head,), {"address": (1 << 40) + address}, stage="allocated", **keys)

        huge = 2 << 20
        self.assert_split(captured(huge, 0, 0), huge, 0)
        self.assert_split(captured(huge, huge - 512, 512), huge, 0)
        self.assert_split(captured(2 * huge, huge - 512, 512), 2 * huge, 0)  # Counted in elements.
        self.assert_split(captured(huge, 1024, 512), 0, huge)
        self.assert_split(captured(3 << 20, 0, 0), 0, 3 << 20)
        for planned in (64 << 20, 128 << 20):
            self.assert_split(captured(64 << 20, 0, 0, planned=[{"size": planned, "shared_by": [0]}]), 0, 64 << 20)

    def test_real_memory_keeps_them_apart(self):
        self.result(8 << 20, buffer={"alignment": 2 << 20})
        result = inspect(self.folder / "given.json", "--allocate", "host", "--verify")
        start = result["views"][0]["offset_bytes"]
        self.assertEqual(result["buffers"][0]["uncovered"], [{"begin": start + (64 << 20), "end": start + (72 << 20)}])


class ProposedLayouts(CaptureTest):
    def test_thousands_of_views_collide_or_warn(self):
        def gate(step, level):
            view = {"buffer": 0, "dtype": "uint8", "shape": [4, 1], "strides": [2100, 1]}
            views = [view | {"layer": layer, "offset_bytes": layer * step} for layer in range(2100)]
            layout = {
                "format": "kvatlas-capture",
                "version": 1,
                "num_blocks": 4,
                "block_size": 1,
                "buffers": [{"size": 8400}],
            }
            done = run("inspect", self.write(layout | {"views": views}), "--fail-on", level, "--format", "json")
            titles = [
                each["title"] for each in json.loads(done.stdout)["findings"] if each["rule"] == "block-collision"
            ]
            return done.returncode, titles

        self.assertEqual(gate(0, "error"), (1, ["Blocks overwrite each other"]))
        self.assertEqual(gate(1, "error"), (0, ["The collision check did not finish"]))
        self.assertEqual(gate(1, "warning"), (1, ["The collision check did not finish"]))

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
