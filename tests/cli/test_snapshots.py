"""PyTorch memory snapshots, through the command line."""

import json
import os
import pickle
import random
import unittest

from program import ROOT, SHARED, ProgramTest, inspect, output, rules, run, sample_config
from snapshots import MIB, block, segment, snapshot, stack

REFERENCE = SHARED / "reference/torch"
SAMPLE = ROOT / "samples/recordings/snapshot.pickle"
# The plan whose 12 tensors the real snapshots allocate: 3,402 blocks of 278,528 bytes in each.
PLAN = ["--model", sample_config("Qwen3-Next-80B-A3B"), "--engine", "vllm-0.10.2", "-tp", 4]
PLANNED = 12 * 3402 * 278528
KV = stack("_allocate_kv_cache_tensors", "initialize_kv_cache")
BASE = 0x7F0000000000


class Snapshots(ProgramTest):
    def dump(self, value, protocol=4):
        return self.write(value if isinstance(value, bytes) else pickle.dumps(value, protocol), "dump")

    def assert_refused(self, value, *named):
        self.assert_fails(run("inspect", self.dump(value)), 2, *named)

    @unittest.skipUnless(REFERENCE.is_dir(), "needs the reference snapshots")
    def test_real_snapshots_give_what_pytorch_reported(self):
        paths = sorted(REFERENCE.glob("*.pickle"))
        self.assertTrue(paths)
        for path in paths:
            with self.subTest(path.name):
                told, result = json.loads(path.with_suffix(".json").read_text()), inspect(path)
                for total in ("reserved_bytes", "allocated_bytes"):
                    self.assertEqual(result["torch"][total], told[total])
                self.assertEqual(result["summary"]["allocated_bytes"], told["kv_allocated_bytes"])
                self.assertEqual(
                    {(buffer["address"], buffer["requested_size"]) for buffer in result["buffers"]},
                    {(tensor["storage_address"], tensor["storage_bytes"]) for tensor in told["kv"]},
                )
                found = rules(inspect(path, *PLAN, "--kv-cache-memory-bytes", PLANNED))
                self.assertEqual("duplicate-allocation" in found, told["kv_allocated_bytes"] > 1.5 * PLANNED)
                self.assertEqual(not found, path.name.startswith("shared"))

    def test_a_model_is_compared_by_the_size_asked_for(self):
        for budget in ([], ["--kv-cache-memory-bytes", PLANNED], ["--available-gib", round(PLANNED / 2**30, 2)]):
            result = inspect(SAMPLE, *PLAN, *budget)
            self.assertEqual((rules(result), result["summary"]["num_blocks"]), (set(), 3402), budget)
            self.assertGreater(result["summary"]["allocated_bytes"], PLANNED)
        halved = inspect(SAMPLE, *PLAN, "--kv-cache-memory-bytes", PLANNED // 2)
        self.assertEqual(rules(halved), {"duplicate-allocation", "over-budget", "prediction-mismatch"})
        self.assertIsNone(halved["summary"]["requests_that_fit"])
        self.assertIn("--model", run("inspect", SAMPLE, "-tp", 4).stderr)

    def test_a_logged_budget_is_exact_though_the_release_has_an_extensible_cache(self):
        result = inspect(SAMPLE, *PLAN, "--engine", "vllm-0.36.0", "--available-gib", 5.3)
        self.assertEqual(rules(result, "error"), {"duplicate-allocation", "over-budget"})

    def test_every_protocol_gives_the_sums_of_the_blocks(self):
        blocks = [
            block(20 * MIB, KV, asked=19 * MIB),
            block(6 * MIB, stack("load_model")),
            block(3 * MIB, stack("BlockTable.__init__", "initialize_kv_cache")),
            block(2 * MIB, KV, "active_pending_free"),
            block(1 * MIB, KV, "inactive"),
        ]
        dump = snapshot([segment(BASE, blocks), segment(2**63, [block(8 * MIB, KV)])])
        for protocol in (2, 3, 4, 5):
            for value in (dump, dump["segments"]):
                result = inspect(self.dump(value, protocol))
                self.assertEqual(
                    [result["torch"][f"{n}_bytes"] for n in ("reserved", "allocated")], [40 * MIB, 37 * MIB]
                )
                buffers = [(each["address"], each["size"], each["requested_size"]) for each in result["buffers"]]
                self.assertEqual(buffers, [(BASE, 20 * MIB, 19 * MIB), (2**63, 8 * MIB, 8 * MIB)])

    def test_what_it_cannot_tell_is_unknown(self):
        result = inspect(SAMPLE)
        for key in ("starts", "num_blocks", "block_size", "planned_bytes", "peak_bytes", "requests_that_fit"):
            self.assertIsNone(result["summary"][key], key)
        self.assertEqual(result["ledger"], {"unknown": result["summary"]["allocated_bytes"]})
        self.assertLessEqual({"block-collision", "duplicate-allocation"}, {r["rule"] for r in result["skipped_rules"]})
        for form in ("text", "md", "csv", "svg", "html"):
            text = output("inspect", SAMPLE, "--format", form)
            self.assertIn("for lack of facts", text)
            self.assertNotRegex(text, r"Starts[:,]|0 B (usable|wasted)|no layer|\b0 (tokens|blocks|requests)")
        untraced = inspect(self.dump(snapshot([segment(BASE, [block(4 * MIB)])])))
        self.assertIsNone(untraced["summary"]["allocated_bytes"])
        self.assertIn("_record_memory_history", untraced["verdict"]["caveats"][0])
        self.assertEqual(run("inspect", SAMPLE, "--allocate", "host", "--verify").returncode, 2)

    def test_rank_picks_the_device_and_a_failed_request_is_told(self):
        segments = [segment(BASE, [block(size * MIB, KV)], device) for device, size in enumerate((2, 4))]
        path = self.dump(snapshot(segments, [{"action": "oom", "size": 3 << 30, "device_free": 5}]))
        first, second = inspect(path), inspect(path, "--rank", 1)
        self.assertEqual([each["torch"]["reserved_bytes"] for each in (first, second)], [2 * MIB, 4 * MIB])
        self.assertIn("3 GiB ran out of memory", " ".join(first["verdict"]["details"]))
        self.assertEqual(run("inspect", path, "--rank", 2).returncode, 2)

    def test_it_opens_from_standard_input_and_survives_saving(self):
        saved = self.folder / "saved.json"
        with SAMPLE.open("rb") as stream:
            output("inspect", "-", *PLAN, "-o", saved, stdin=stream)
        self.assertEqual(inspect(saved), json.loads(saved.read_text()))
        self.assertIn("Largest free block", run("inspect", saved).stdout)
        self.assertIn("prediction-mismatch", rules(inspect(saved, "--kv-cache-memory-bytes", "1G")))

    def test_nothing_is_run(self):
        witness = self.folder / "ran"

        class Call:
            def __reduce__(self):
                return os.mkdir, (str(witness),)

        for protocol in (2, 4):
            self.assert_refused(pickle.dumps({"segments": [Call()]}, protocol), "GLOBAL", "could run code")
        for opcode in b"cRbio\x81\x82\x83\x84\x92\x93PQ":
            self.assert_refused(b"\x80\x04NN" + bytes([opcode]) + b".", "could run code")
        self.assertFalse(witness.exists())

    def test_faults_are_named(self):
        self.assert_refused(SAMPLE.read_bytes()[:9000], "cut short")
        self.assert_refused({"state_dict": {}}, "not a PyTorch memory snapshot")
        self.assert_refused(snapshot([segment(BASE, [block(MIB)]) | {"total_size": 5}]), "add up to")
        self.assert_refused(snapshot([segment(BASE, [block(2**63), block(2**63 - 1)])] * 2))
        self.assert_refused(snapshot([segment(BASE, [block(512, KV)] * 16385)]), "limit of 16,384")
        self.assert_refused(snapshot([segment(BASE, [block(512)] * 20000)] * 20000), "repeats")
        self.assert_refused(b"\x80\x04" + b"]" * 300_000 + b"a" * 299_999 + b".", "not a PyTorch memory snapshot")

    def test_damage_never_crashes(self):
        chance, whole = random.Random(7), SAMPLE.read_bytes()
        for _ in range(40):
            damaged = bytearray(whole)
            damaged[chance.randrange(2, len(whole))] = chance.randrange(256)
            self.assertIn(run("inspect", self.dump(bytes(damaged))).returncode, (0, 2))


if __name__ == "__main__":
    unittest.main()
