"""What the capture script records of vLLM's settings, and its plugin's guarantees.

test_tensors.py gives it real tensors, and tests/captures/record.py runs it inside vLLM.
"""

import json
import re
import subprocess
import sys
import unittest
from pathlib import Path
from types import SimpleNamespace

from program import ROOT, inspect

sys.path.append(str(ROOT / "resources"))

import kvatlas_capture  # noqa: E402

SCRIPT = Path(kvatlas_capture.__file__)


def flags_for(model=None, cache=None, **sections):
    config = SimpleNamespace(
        model_config=SimpleNamespace(runner_type="generate", **model or {}),
        cache_config=SimpleNamespace(cache_dtype="auto", user_specified_block_size=False, **cache or {}),
        **{"kv_transfer_config": None, "speculative_config": None} | sections,
    )
    return kvatlas_capture.describe_flags(config)


class Plugin(unittest.TestCase):
    def test_running_the_file_points_to_the_wheel(self):
        done = subprocess.run([sys.executable, SCRIPT, "install"], capture_output=True)
        self.assertEqual((done.returncode, b"pip install" in done.stderr), (1, True))

    def test_variables_that_change_the_cache_are_recorded_and_keys_are_not(self):
        for name in ("VLLM_USE_V2_MODEL_RUNNER", "VLLM_KV_CACHE_LAYOUT", "PYTORCH_CUDA_ALLOC_CONF"):
            self.assertTrue(re.fullmatch(kvatlas_capture.VARIABLES, name), name)
        for name in ("VLLM_API_KEY", "HF_TOKEN"):
            self.assertFalse(re.fullmatch(kvatlas_capture.VARIABLES, name), name)

    def test_settings_that_lift_a_refusal_are_recorded(self):
        limits = {"image": 0, "video": SimpleNamespace(count=1, num_frames=8)}
        model = {"enable_cumem_allocator": True, "multimodal_config": SimpleNamespace(limit_per_prompt=limits)}
        typed = '{"image": 0, "video": {"count": 1, "num_frames": 8}}'
        self.assertEqual(flags_for(model), ["--enable-cumem-allocator", "--limit-mm-per-prompt", typed])

    def test_a_hybrid_manager_that_is_on_beside_a_connector_stays_on(self):
        scheduler = SimpleNamespace(disable_hybrid_kv_cache_manager=False)
        self.assertEqual(flags_for(scheduler_config=scheduler), [])
        transfer = SimpleNamespace(kv_connector="NixlConnector", kv_role="kv_both")
        flags = flags_for(scheduler_config=scheduler, kv_transfer_config=transfer)
        groups = inspect("sample:gemma-3-27b-it", "--engine", "vllm-0.19.1", *flags)["groups"]
        self.assertEqual({group["kind"] for group in groups}, {"full", "sliding_window"})

    def test_dense_retention_is_told_from_the_default(self):
        for interval, flags in (0, []), (None, ["--prefix-cache-retention-interval", "None"]):
            self.assertEqual(flags_for(cache={"prefix_cache_retention_interval": interval}), flags)

    def test_every_flag_of_the_cache_that_a_plan_reads_is_recorded(self):
        flags = set(re.findall(r'"--([a-z-]+)"', (ROOT / "core/engines/vllm/args/cache.cpp").read_text()))
        recorded = set(re.findall(r"\w+", SCRIPT.read_text()))
        self.assertGreater(len(flags), 10)
        self.assertEqual({flag.replace("-", "_") for flag in flags} - recorded, set())

    def test_every_setting_of_a_connector_that_a_plan_keeps_is_recorded(self):
        source = (ROOT / "core/engines/vllm/args/kv_transfer.cpp").read_text()
        settings = dict.fromkeys(re.findall(r'"([a-z]+(?:_[a-z]+)+)"', source), 1)
        given = {"kv_connector": "NixlConnector", "kv_role": "kv_both", "kv_connector_extra_config": settings}
        kept = json.loads(inspect("sample:dense", "--kv-transfer-config", json.dumps(given))["scenario"]["flags"][-1])
        self.assertGreater(len(kept["kv_connector_extra_config"]), 5)
        self.assertLessEqual(set(kept["kv_connector_extra_config"]), set(kvatlas_capture.CONNECTOR_KEYS.split()))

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


if __name__ == "__main__":
    unittest.main()
