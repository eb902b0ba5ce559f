"""kvatlas transfer --allocate host: the bytes really move, and the fence decides what is stale."""

import csv
import io
import json
import subprocess
import unittest

from program import MIB, PROGRAM, ProgramTest, connector, into, output, rules, run, transfer

NIXL = connector()
# Llama 3.1 8B: 32 layers of 8 heads of 128 in bf16. A request is 4 blocks of 16 tokens, and 8 MiB.
SMALL = ["sample:dense", "--block-size", 16, "--max-model-len", 64, "--kv-cache-memory-bytes", 32 * 2**20]
HOST = ["--allocate", "host"]


class Moves(ProgramTest):
    def assert_arrives(self, result, runs, size):
        copy = result["transfer"]["measured"]["copy"]
        self.assertEqual((copy["runs"], copy["bytes"]), (runs, size))
        self.assertEqual([timing["method"] for timing in copy["timings"]], ["per-run", "batched", "gather"])
        self.assertTrue(all(timing["seconds"] > 0 and timing["wrong_bytes"] == 0 for timing in copy["timings"]))
        self.assertEqual((copy["bytes_checked_in_views"], copy["wrong_bytes_in_views"]), (size, 0))
        self.assertNotIn("wrong-bytes", rules(result))

    def test_the_fence_decides_what_is_stale(self):
        for fence, layers in {"none": range(32), "first-layer": range(1, 32), "per-layer": [], "step": []}.items():
            with self.subTest(fence):
                done = run("transfer", *SMALL, *HOST, "--fence", fence, "--fail-on", "error", "--format", "json")
                self.assertEqual(done.returncode, 1 if layers else 0, done.stderr)
                result = json.loads(done.stdout)
                self.assertEqual(result["transfer"]["stale_blocks"], 4 if layers else 0)
                self.assertEqual(result["transfer"]["measured"]["pool"]["stale_layers"], list(layers))
                self.assertEqual("stale-blocks" in rules(result), bool(layers))
                self.assertRegex(result["command"], f"--fence {fence} .*--allocate host$")
                self.assert_arrives(result, 64 * 4, 8 * MIB)

    def test_each_head_reaches_its_rank(self):
        for name, words, layout, runs, size in (
            ("decode wider", [*NIXL, "--decode-tp", 2, "--decode-rank", 1], "HND", 64 * 4, 4 * MIB),
            ("a run for each token", ["--decode-tp", 2, "--decode-rank", 1], "NHD", 64 * 4 * 16, 4 * MIB),
            ("prefill wider", [*NIXL, "--engine", "vllm", "-tp", 4, "--decode-tp", 1], "HND", 32 * 4 * 4, 8 * MIB),
            ("ranges of tokens", [*NIXL, "--engine", "vllm", "-tp", 2, "--decode-tp", 1], "NHD", 32 * 64 * 2, 8 * MIB),
            ("layers joined", [*NIXL, "--engine", "vllm"], "BLHNC", 4, 8 * MIB),
            ("heads apart", [*NIXL, "--engine", "vllm", "--decode-tp", 2], "LHBNC", 32 * 4 * 4, 4 * MIB),
            ("copies on prefill", [*NIXL, "--engine", "vllm", "-tp", 16, "--decode-tp", 2], "HND", 32 * 4 * 4, 4 * MIB),
            ("replicated", [*NIXL, "--engine", "vllm", "--decode-tp", 16, "--decode-rank", 13], "HND", 32 * 4, MIB),
        ):
            with self.subTest(name):
                self.assert_arrives(transfer(*SMALL, *HOST, *words, env={"VLLM_KV_CACHE_LAYOUT": layout}), runs, size)

    def test_caches_that_do_not_fit_are_cut(self):
        result = transfer(*SMALL, *HOST, "--kv-cache-memory-bytes", 64 * 2**40)
        self.assertEqual(result["provenance"], "predicted")
        self.assertEqual(result["summary"]["allocated_bytes"], 64 * 2**40)
        self.assertEqual(result["transfer"]["measured"]["cut_to_blocks"], 2 * (4 + 1))
        self.assert_arrives(result, 64 * 4, 8 * MIB)

    def test_every_report_holds_what_was_measured(self):
        paths = {name: self.folder / f"report.{name}" for name in ("json", "txt", "md", "csv", "svg", "html")}
        output("transfer", *SMALL, *HOST, "--verify", "--fence", "first-layer", "--explain", *into(paths.values()))
        reports = {name: path.read_text() for name, path in paths.items()}
        saved = json.loads(reports["json"])
        self.assertEqual(transfer(paths["json"]), saved)
        unasked = run("transfer", paths["json"], "--format", "svg").stdout
        self.assertEqual((saved["provenance"], saved["verification"]["corrupted_blocks"]), ("allocated", 0))
        for name in ("txt", "md", "svg", "html"):
            self.assertIn("Batched copies", reports[name], name)
        for name in ("svg", "html"):
            self.assertIn("4 blocks saved before the write", reports[name], name)
            self.assertIn("This layout: 32 KiB a run", reports[name], name)
        self.assertIn("Batched copies", unasked)
        self.assertNotIn("Bandwidth by run length", unasked)
        values = {row["name"]: row["value"] for row in csv.DictReader(io.StringIO(reports["csv"]))}
        self.assertEqual((values["stale_blocks"], values["copied_bytes"]), ("4", str(8 * MIB)))

    def test_nothing_is_measured_without_a_device(self):
        self.assertIsNone(transfer(*SMALL)["transfer"].get("stale_blocks"))
        picture = run("transfer", *SMALL, "--decode-tp", 2, "--format", "svg").stdout
        self.assertIn("4,096 runs of 1 KiB", picture)
        self.assertIn("256 runs of 16 KiB", picture)
        self.assertNotIn("GB/s", picture)

    def test_the_other_order_is_drawn_when_only_decode_has_one(self):
        picture = run("transfer", *SMALL, "--engine", "vllm", "-tp", 8, "--decode-tp", 2, "--format", "svg").stdout
        # Four ranks give a head each, of K and V together, for each of 32 layers and 4 blocks.
        self.assertIn("8,192 runs of 512 B", picture)
        self.assertIn("512 runs of 8 KiB", picture)

    def test_bad_options_are_named(self):
        for words, status, message in (
            ([*HOST, "--fence", "sometimes"], 2, "none, first-layer, per-layer or step"),
            (["--allocate", "tape"], 2, "host, cuda or cuda:N"),
            (["--allocate", "cuda:4096"], 3, "kvatlas: "),
            (["--allocate", "cuda:4096", "--decode-tp", 0], 2, "--decode-tp"),
        ):
            self.assert_fails(run("transfer", *SMALL, *words), status, message)

    def test_a_fence_alone_is_predicted(self):
        result = transfer(*SMALL, "--fence", "none")
        self.assertIn("stale-blocks", rules(result, "error"))
        self.assertIsNone(result["transfer"].get("stale_blocks"))
        self.assertRegex(result["verdict"]["headline"], "^Stale blocks .* waits for no write: 32 layers")

    def test_the_worker_measures(self):
        scenario = transfer(*SMALL)["scenario"]
        request = {"kvatlas_worker": 1, "type": "transfer", "device": "host", "verify": False, "fence": "none"}
        with subprocess.Popen([PROGRAM, "worker"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as worker:
            worker.stdin.write(json.dumps(request | {"scenario": scenario}) + "\n")
            worker.stdin.flush()
            *earlier, last = map(json.loads, worker.stdout)
        self.assertEqual({message["type"] for message in earlier}, {"progress"})
        self.assertEqual(last["result"]["transfer"]["stale_blocks"], 4)


if __name__ == "__main__":
    unittest.main()
