"""Every kind of JSON that kvatlas writes follows the schema that it publishes."""

import json
import sys
import unittest

from program import ROOT, SKIPPED, inspect, json_of, listed, run

try:
    from jsonschema import Draft202012Validator
except ImportError:
    print("Skipped: jsonschema is not installed")
    sys.exit(SKIPPED)

SCHEMA = json.loads(run("schema").stdout)
SGLANG = ["--engine", "sglang", "--tp", "4"]
SMALL = ["--max-model-len", "256", "--kv-cache-memory-bytes", "64M", "--allocate", "host"]


def faults_of(document):
    """Users may meet keys of later releases; we must describe all of our own."""
    whole = ("result", "comparison", "summary", "group", "buffer", "view", "finding", "replay")
    parts = {name: part | {"additionalProperties": False} for name, part in SCHEMA["$defs"].items() if name in whole}
    validator = Draft202012Validator(SCHEMA | {"$defs": SCHEMA["$defs"] | parts})
    return [f"{fault.json_path}: {fault.message[:200]}" for fault in validator.iter_errors(document)][:5]


class Schema(unittest.TestCase):
    def test_every_sample(self):
        Draft202012Validator.check_schema(SCHEMA)
        for name in listed("samples"):
            with self.subTest(name):
                self.assertEqual(faults_of(inspect("sample:" + name)), [])

    def test_every_command(self):
        for words in [
            ["inspect", "sample:dense", "-tp", 3],
            ["inspect", "sample:Llama-3.1-8B", "--engine", "tpu"],
            ["inspect", "sample:dense", *SMALL, "--verify"],
            ["inspect", "sample:Qwen3-Next-80B-A3B", *SGLANG, "--speculative-algorithm", "NEXTN"],
            ["inspect", "sample:Qwen3-Next-80B-A3B", *SGLANG, "--enable-unified-memory"],
            ["inspect", ROOT / "tests/source/servers/vllm/metrics.txt", "--model", "sample:dense"],
            ["compare", "sample:dense", "sample:mla"],
            ["compare", "sample:dense", "sample:mla", "sample:hybrid"],
            ["advise", "sample:mla"],
            ["replay", "sample:cliff"],
            ["advise", "sample:never-hits"],
            ["transfer", "sample:dense", "--decode-tp", 2, *SMALL],
        ]:
            with self.subTest(words):
                self.assertEqual(faults_of(json_of(*words)), [])

    def test_the_fixtures_of_version_1(self):
        for name in ("version-1.json", "comparison-version-1.json"):
            self.assertEqual(faults_of(json.loads((ROOT / "tests/document/fixtures" / name).read_text())), [])

    def test_a_wrong_file_is_caught(self):
        document = inspect("sample:dense")
        document["views"][0]["offset_bytes"] = -1
        del document["summary"]["num_blocks"]
        self.assertEqual(len(faults_of(document)), 2)


if __name__ == "__main__":
    unittest.main()
