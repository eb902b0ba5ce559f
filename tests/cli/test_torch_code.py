"""Runs the PyTorch lines of the packed strategy and of proposals on the CPU. Skips without PyTorch."""

import json
import unittest

from frameworks import run_tests_with_torch
from program import inspect, run

SMALL = ["--strategy", "packed", "--max-model-len", "512", "--kv-cache-memory-bytes", "320M"]
CASES = [
    ["sample:packed"],
    ["sample:packed", "-tp", "1", "--mamba-cache-dtype", "float32"],
    ["sample:hybrid"],
    ["sample:sliding-window", "VLLM_KV_CACHE_LAYOUT=HND"],
    ["sample:dense", "--kv-cache-dtype", "fp8"],
    ["sample:mla", "--engine", "ascend-pr3760"],
]


def with_tensors(result):
    """The result, and each of its views beside the tensor that the printed code makes for it."""
    names = {}
    exec(result["plan"]["torch_code"], names)
    caches = names["allocate"]("cpu")
    pairs = [(view, caches[view["group"], view["layer"]].pop(0)) for view in result["views"]]
    assert not any(caches.values())
    return result, pairs


class TorchCode(unittest.TestCase):
    def test_the_tensors_are_the_views_and_no_write_harms_another_block(self):
        for case in CASES:
            result, pairs = with_tensors(inspect(*case, *SMALL))
            storage = pairs[0][1].untyped_storage()
            self.assertEqual(storage.nbytes(), result["summary"]["allocated_bytes"])
            base = storage.data_ptr() + -storage.data_ptr() % (2 << 20)
            for view, tensor in pairs:
                self.assertEqual(
                    (str(tensor.dtype), list(tensor.shape), list(tensor.stride()), tensor.data_ptr() - base),
                    ("torch." + view["dtype"], view["shape"], view["strides"], view["offset_bytes"]),
                )
                if view["role"] in ("k", "v"):
                    self.assertTrue(tensor.is_contiguous())
            blocks = [
                tensor.narrow(view["block_axis"], block * view["rows_per_block"], view["rows_per_block"])
                for view, tensor in pairs
                for block in range(view["group"], result["summary"]["num_blocks"], len(result["groups"]))
            ]
            self.assertGreater(len(blocks), len(pairs), case)
            for index, block in enumerate(blocks):
                block.fill_(index % 127 + 1)
            harmed = [index for index, block in enumerate(blocks) if not (block == index % 127 + 1).all()]
            self.assertEqual(harmed, [], case)

    def test_a_proposals_tensors_are_its_views(self):
        samples = ["ascend-pr3007", "ascend-pr3404", "ascend-pr3404-connector", "one-buffer", "sliding-window", "mla"]
        for sample in samples:
            with self.subTest(sample):
                exported = run("export-layout", f"sample:{sample}", *SMALL[2:4], "--kv-cache-memory-bytes", "160M")
                result, pairs = with_tensors(inspect("-", input=exported.stdout))
                storages = {}
                for view, tensor in pairs:
                    buffer, storage = result["buffers"][view["buffer"]], tensor.untyped_storage()
                    head = -storage.data_ptr() % (2 << 20) if buffer["slack"] else 0
                    self.assertEqual(storages.setdefault(storage.data_ptr(), buffer["id"]), buffer["id"])
                    self.assertEqual(
                        (storage.nbytes(), list(tensor.shape), list(tensor.stride())),
                        (buffer["size"], view["shape"], view["strides"]),
                    )
                    self.assertEqual(tensor.data_ptr() - storage.data_ptr() - head, view["offset_bytes"])
                self.assertEqual(len(storages), len(result["buffers"]))

    def test_names_that_differ_only_in_signs_or_other_scripts_stay_apart(self):
        exported = run("export-layout", "sample:dense", *SMALL[2:4], "--kv-cache-memory-bytes", "160M")
        shape = ["blocks * rows", "tokens", "heads", "width"]
        for names in (("a-b", "a<b"), ("键", "值")):
            steps = [{"allocate": name, "size": "tensor_size / 2"} for name in names]
            steps += [{"view": role, "of": name, "shape": shape} for role, name in zip("kv", names, strict=True)]
            layout = {**json.loads(exported.stdout), "steps": [{"for": "tensor", "do": steps}]}
            result, pairs = with_tensors(inspect("-", input=json.dumps(layout)))
            self.assertEqual(len({tensor.data_ptr() for _, tensor in pairs}), len(result["buffers"]))


if __name__ == "__main__":
    run_tests_with_torch()
