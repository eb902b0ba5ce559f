"""`inspect_tensors`, and the capture script beneath it, on real tensors. Skips without PyTorch."""

import re
import unittest

from frameworks import run_tests_with_torch
from package import MANUAL, kvatlas

if __name__ == "__main__":
    run_tests_with_torch()

import torch


def outcome(*arguments, **options):
    try:
        result = kvatlas.inspect_tensors(*arguments, **options)
    except kvatlas.Error as error:
        return type(error).__name__
    return " ".join(finding.rule for finding in result.errors + result.warnings)


def groups(*layers):
    return [{"layers": each, "block_size": 16} for each in layers]


class Tensors(unittest.TestCase):
    def test_views_of_one_storage_are_one_buffer_and_stay_unchanged(self):
        whole = torch.arange(10 * 2 * 2 * 16 * 4 * 8, dtype=torch.float32).view(10, 2, 2, 16, 4, 8)
        before = whole.clone()
        caches = {f"layers.{n}.attn": [whole[:, n].transpose(0, 1)] for n in range(2)}
        result = kvatlas.inspect_tensors(caches)
        self.assertEqual(
            [(each["address"], each["size"]) for each in result["buffers"]], [(whole.data_ptr(), whole.nbytes)]
        )
        for view, (tensor,) in zip(result["views"], caches.values()):
            self.assertEqual((view["shape"], view["strides"]), (list(tensor.shape), list(tensor.stride())))
            self.assertEqual((view["offset_bytes"], view["block_axis"]), (tensor.data_ptr() - whole.data_ptr(), 1))
        self.assertEqual((result.summary.num_blocks, result.errors), (10, []))
        self.assertIn("read off the shapes", result.warnings[0].message)
        self.assertTrue(torch.equal(whole, before))

    def test_state_cut_from_the_wrong_place_collides(self):
        raw = torch.zeros(10 * 1024, dtype=torch.float16)
        state = (raw[:960].view(10, 3, 32), raw[960:8640].view(10, 3, 16, 16))
        result = kvatlas.inspect_tensors({"layers.0.attn": raw.view(10, 2, 16, 4, 8), "layers.1.mixer": state}, 10)
        self.assertEqual(result["findings"][0]["rule"], "block-collision")

    def test_other_types_and_tensors_without_memory_are_taken(self):
        result = kvatlas.inspect_tensors({0: torch.empty(10, 16, 64, dtype=torch.int32, device="meta"), 1: None})
        self.assertEqual([(each["address"], each["size"]) for each in result["buffers"]], [(None, 10 * 16 * 64 * 4)])

    def test_each_fault_is_named(self):
        page, flat = torch.zeros(2, 10, 16, 4, 8), torch.zeros(11 * 512)
        shifted = [(flat[:5120].view(10, 16, 4, 8), flat[512:].view(10, 16, 4, 8))]
        self.assertEqual(outcome([page, page.clone(), None], 10), "")
        self.assertEqual(outcome([page.to("meta"), page.to("meta")], 10), "")
        self.assertEqual(outcome(shifted, 10), "block-collision")
        self.assertEqual(outcome(shifted, 10, fail_on="warning"), "GateFailed")
        self.assertEqual(outcome([page], 11), "block-out-of-range")
        self.assertEqual(outcome([page, page], 10), "not-modelled")
        self.assertEqual(outcome([page, page], 10, groups=groups([0, 1])), "block-collision")
        self.assertEqual(outcome([page, page], 10, groups=groups([0], [1])), "")
        for unfit in ([], page, [page, (page.clone(), bytearray(8))]):
            self.assertEqual(outcome(unfit, 10), "InputError")

    def test_the_manuals_check_passes(self):
        (example,) = re.findall(r"^```python\n([^`]*import torch[^`]*)^```", MANUAL, re.MULTILINE)
        exec(f"{example}\ntest_blocks_do_not_collide()", {})
