"""The capture script on real tensors, and its plugin's guarantees. tests/captures/record.py runs it inside vLLM."""

import importlib.util
import json
import re
import subprocess
import sys
import unittest
from pathlib import Path
from types import SimpleNamespace

from program import inspect

RESOURCES = Path(__file__).parents[2] / "resources"
sys.path.append(str(RESOURCES))

import kvatlas_capture  # noqa: E402


class Plugin(unittest.TestCase):
    def test_running_the_file_points_to_the_wheel(self):
        done = subprocess.run([sys.executable, RESOURCES / "kvatlas_capture.py", "install"], capture_output=True)
        self.assertEqual((done.returncode, b"pip install" in done.stderr), (1, True))

    def test_variables_that_change_the_cache_are_recorded_and_keys_are_not(self):
        for name in ("VLLM_USE_V2_MODEL_RUNNER", "VLLM_KV_CACHE_LAYOUT", "PYTORCH_CUDA_ALLOC_CONF"):
            self.assertTrue(re.fullmatch(kvatlas_capture.VARIABLES, name), name)
        for name in ("VLLM_API_KEY", "HF_TOKEN"):
            self.assertFalse(re.fullmatch(kvatlas_capture.VARIABLES, name), name)

    def test_settings_that_lift_a_refusal_are_recorded(self):
        limits = {"image": 0, "video": SimpleNamespace(count=1, num_frames=8)}
        media = SimpleNamespace(limit_per_prompt=limits)
        config = SimpleNamespace(
            model_config=SimpleNamespace(runner_type="generate", enable_cumem_allocator=True, multimodal_config=media),
            cache_config=SimpleNamespace(cache_dtype="auto", user_specified_block_size=False),
            **dict.fromkeys(["parallel_config", "scheduler_config", "kv_transfer_config", "speculative_config"]),
        )
        typed = '{"image": 0, "video": {"count": 1, "num_frames": 8}}'
        self.assertEqual(
            kvatlas_capture.describe_flags(config), ["--enable-cumem-allocator", "--limit-mm-per-prompt", typed]
        )

    def test_every_flag_of_the_cache_that_a_plan_reads_is_recorded(self):
        flags = set(re.findall(r'"--([a-z-]+)"', (RESOURCES.parent / "core/engines/vllm/args/cache.cpp").read_text()))
        recorded = set(re.findall(r"\w+", (RESOURCES / "kvatlas_capture.py").read_text()))
        self.assertGreater(len(flags), 10)
        self.assertEqual({flag.replace("-", "_") for flag in flags} - recorded, set())

    def test_of_free_form_settings_no_text_is_recorded(self):
        inner = {"kv_connector": "NixlConnector", "kv_connector_extra_config": {"password": "secret"}}
        transfer = SimpleNamespace(kv_connector="MultiConnector", kv_ip="secret")
        transfer.kv_connector_extra_config = {"connectors": [inner]}
        config = SimpleNamespace(model_config=None, kv_transfer_config=transfer, speculative_config=None)
        config.additional_config = {"graph": {"enabled": True, "url": "secret"}}
        objects = json.dumps(kvatlas_capture.describe_objects(config))
        self.assertEqual([word in objects for word in ("NixlConnector", "enabled", "secret")], [True, True, False])

    def test_a_fault_of_the_recorder_never_reaches_the_engine(self):
        worker, told = SimpleNamespace(divide=lambda a, b: a / b), []
        kvatlas_capture.watch(worker, "divide", before=lambda *_: {}["missing"], failed=told.append)
        with self.assertLogs("vllm.kvatlas"):
            self.assertEqual(worker.divide(6, b=3), 2)
            self.assertRaises(ZeroDivisionError, worker.divide, 6, 0)
        self.assertIsInstance(told[0], ZeroDivisionError)


@unittest.skipUnless(importlib.util.find_spec("torch"), "needs PyTorch")
class Tensors(unittest.TestCase):
    def opened(self, caches, *more):
        return inspect("-", input=json.dumps(kvatlas_capture.capture_tensors(caches, *more)))

    def test_views_of_one_storage_are_one_buffer_and_stay_unchanged(self):
        import torch

        whole = torch.arange(10 * 2 * 2 * 16 * 4 * 8, dtype=torch.float32).view(10, 2, 2, 16, 4, 8)
        before = whole.clone()
        caches = {f"layers.{n}.attn": [whole[:, n].transpose(0, 1)] for n in range(2)}
        result = self.opened(caches)
        self.assertEqual(
            [(each["address"], each["size"]) for each in result["buffers"]], [(whole.data_ptr(), whole.nbytes)]
        )
        for view, (tensor,) in zip(result["views"], caches.values()):
            self.assertEqual((view["shape"], view["strides"]), (list(tensor.shape), list(tensor.stride())))
            self.assertEqual((view["offset_bytes"], view["block_axis"]), (tensor.data_ptr() - whole.data_ptr(), 1))
        self.assertEqual((result["summary"]["num_blocks"], result["findings"]), (10, []))
        self.assertTrue(torch.equal(whole, before))

    def test_state_cut_from_the_wrong_place_collides(self):
        import torch

        raw = torch.zeros(10 * 1024, dtype=torch.float16)
        state = (raw[:960].view(10, 3, 32), raw[960:8640].view(10, 3, 16, 16))
        result = self.opened({"layers.0.attn": raw.view(10, 2, 16, 4, 8), "layers.1.mixer": state}, 10)
        self.assertEqual(result["findings"][0]["rule"], "block-collision")

    def test_other_types_and_tensors_without_memory_are_taken(self):
        import torch

        result = self.opened({0: torch.empty(10, 16, 64, dtype=torch.int32, device="meta"), 1: None})
        self.assertEqual([(each["address"], each["size"]) for each in result["buffers"]], [(None, 10 * 16 * 64 * 4)])


if __name__ == "__main__":
    unittest.main()
