"""--allocate through real PyTorch and JAX on the CPU. Skips without them."""

import json
import re
import unittest
from pathlib import Path

from framework_parity import differences, random_plans
from frameworks import WITH_PYTHON, layout_of, skip_without, survivors
from program import MIB, ProgramTest, inspect, run, sample_config

LLAMA = [sample_config("Llama-3.1-8B"), "--max-model-len", 256]
SMALL = ["--kv-cache-memory-bytes", "128M"]


class OnTheCpu(ProgramTest):
    def test_blocks_that_overwrite_each_other(self):
        found, corrupted = differences(["sample:ascend-pr3404", "--kv-cache-memory-bytes", "64M"])
        self.assertEqual(found, [])
        self.assertGreater(corrupted, 0)

    def test_random_plans(self):
        for words in random_plans(2, seed=1):
            self.assertEqual(differences(words)[0], [], words)

    def test_views_that_pass_their_buffer_or_lie_at_odd_offsets(self):
        def view(layer, offset, strides):
            form = {"dtype": "uint8", "shape": [300, 3, 10], "strides": strides}
            return {"layer": layer, "buffer": 0, "offset_bytes": offset, **form}

        layout = {
            "format": "kvatlas-capture",
            "version": 1,
            "max_model_len": 8,
            "num_blocks": 300,
            "buffers": [{"size": 11_003}],
            "groups": [{"kind": "full", "layers": [layer], "page_size_bytes": 30, "block_size": 1} for layer in (0, 1)],
            "views": [view(0, 0, [36, 12, 1]), view(1, 7, [37, 12, 1])],
        }
        found, corrupted = differences([str(self.write(layout))])
        self.assertEqual(found, [])
        self.assertGreater(corrupted, 0)

    def test_pytorch_tells_addresses_and_the_peak_of_a_concatenation(self):
        words = ["sample:ascend-pr3404-connector", *SMALL]
        result = inspect(*words, "--allocate", "torch:cpu", env=WITH_PYTHON)
        summary, record = inspect(*words)["summary"], result["allocation"]
        self.assertTrue(any(buffer["is_concatenation"] for buffer in result["buffers"]))
        self.assertEqual(set(record["peak"].values()), {summary["peak_bytes"]})
        self.assertEqual(set(record["allocated"].values()), {summary["allocated_bytes"]})
        self.assertGreater(record["measured_drop_bytes"], 0.9 * summary["allocated_bytes"])
        self.assertEqual(len({buffer["address"] for buffer in result["buffers"]} - {None}), len(result["buffers"]))

    def test_jax_tells_sizes_but_no_addresses_or_strides(self):
        saved = self.folder / "saved.json"
        words = [*LLAMA, *SMALL, "--engine", "tpu", "--verify", "--allocate"]
        text = run("inspect", *words, "jax", "-o", saved, "--format", "md", env=WITH_PYTHON).stdout
        result = json.loads(saved.read_text())
        self.assertEqual(layout_of(result), layout_of(inspect(*words, "host")))
        self.assertEqual(result["allocation"]["device_sizes"], [4 * MIB] * 32)
        self.assertEqual({buffer["address"] for buffer in result["buffers"]}, {None})
        self.assertEqual({view["strides"] for view in result["views"]}, {None})
        self.assertIn("through JAX", text)
        self.assertEqual(inspect(saved)["views"], result["views"])


class OnAnImitatedNpu(ProgramTest):
    def attempt(self, *words, **card):
        mark = {"NPU_CALLS": str(self.folder / "calls"), "PYTHONPATH": str(Path(__file__).with_name("imitation"))}
        (self.folder / "calls").write_text("")
        done = run(*words, env=WITH_PYTHON | mark | card)
        self.assertEqual(survivors(mark["NPU_CALLS"]), [])
        return done, (self.folder / "calls").read_text().splitlines()

    def test_listing_opens_nothing(self):
        done, calls = self.attempt("devices", "--via", "env", "--format", "json")
        devices = {device["id"]: device for device in json.loads(done.stdout)}
        self.assertLessEqual({"torch:cpu", "torch:npu:0", "torch:npu:1", "jax:0"}, set(devices))
        self.assertEqual((calls, devices["torch:npu:1"]["knows_free"]), ([], False))

    def test_it_is_the_card_and_has_the_engines_settings(self):
        words = ["inspect", *LLAMA, *SMALL, "--allocate", "torch:npu:1", "--verify", "--format", "json"]
        done, calls = self.attempt(*words, "--via", "env PYTORCH_NPU_ALLOC_CONF=max_split_size_mb:64")
        result = json.loads(done.stdout)
        self.assertRegex(result["plan"]["engine"], "^ascend")
        self.assertEqual((result["plan"]["accelerator"], result["scenario"]["device_gib"]), ("ascend-910b4", [29]))
        self.assertEqual({call for call in calls if call != "zeros"}, {"open 1 expandable_segments:True"})
        record, size = result["allocation"], result["summary"]["allocated_bytes"]
        self.assertEqual([record[key]["measured_bytes"] - size for key in ("allocated", "peak", "reserved")], [1, 2, 3])
        self.assertEqual(record["reserved"]["predicted_bytes"], result["torch"]["reserved_bytes"])
        # Nothing is freed on the way, and the peak is in the allocator's rounded blocks too.
        self.assertEqual(record["peak"]["predicted_bytes"], result["torch"]["allocated_bytes"])
        self.assertGreater(record["peak"]["predicted_bytes"], size)
        self.assertEqual((record["measured_drop_bytes"], result["verification"]["corrupted_blocks"]), (size, 0))

    def test_what_does_not_fit_is_refused_with_a_budget_that_does(self):
        done, calls = self.attempt("inspect", *LLAMA, "--allocate", "torch:npu", NPU_FREE_MIB="400")
        self.assert_fails(done, 3, "nothing was allocated", "400 MiB is free")
        self.assertNotIn("zeros", calls)
        budget = int(re.search(r"--kv-cache-memory-bytes (\d+)", done.stderr)[1])
        for size, fits in ((budget, True), (budget + 48 * MIB, False)):
            needed = inspect(*LLAMA, "--engine", "ascend", "--kv-cache-memory-bytes", size)["torch"]["reserved_bytes"]
            self.assertEqual(needed <= 400 * MIB, fits)

    def test_on_cuda_the_refusal_comes_before_the_context(self):
        words = ["inspect", *LLAMA, "--available-gib", 0.25, "--kept-gib", 0.125, "--allocate", "torch:cuda"]
        done, calls = self.attempt(*words, NPU_AS_CUDA="1", NPU_FREE_MIB="400")
        self.assert_fails(done, 3, "nothing was allocated")
        self.assertEqual(calls, [])
        result = json.loads(self.attempt(*words, "--format", "json", NPU_AS_CUDA="1")[0].stdout)
        self.assertEqual(result["plan"]["accelerator"], "l40s")
        [reservation] = result["buffers"]
        self.assertLess(result["summary"]["allocated_bytes"], reservation["size"])
        self.assertEqual(result["allocation"]["predicted_drop_bytes"], reservation["size"])

    def test_a_fault_halfway_is_named_and_leaves_nothing(self):
        for fault, named in (("full", "out of memory at step "), ("crash", "died of signal 9")):
            done, _ = self.attempt("inspect", *LLAMA, *SMALL, "--allocate", "torch:npu", NPU_FAULT=fault)
            self.assert_fails(done, 3, "torch:npu:0", named)


if __name__ == "__main__":
    skip_without("torch", "jax")
    unittest.main()
