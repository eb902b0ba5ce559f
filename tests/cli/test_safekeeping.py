"""No input is overwritten, and no secret reaches a report."""

import json
import os
import unittest

from program import ROOT, ProgramTest, inspect, run, sample_config

CONFIG = sample_config("Llama-3.1-8B").read_text()
LLAMA = "sample:Llama-3.1-8B"


class Inputs(ProgramTest):
    def setUp(self):
        super().setUp()
        self.config = self.folder / "config.json"
        self.config.write_text(CONFIG)

    def test_an_input_is_refused_by_any_name(self):
        (self.folder / "soft.json").symlink_to(self.config)
        os.link(self.config, self.folder / "hard.json")
        for name in ("config.json", "soft.json", "hard.json", "./../" + self.folder.name + "/config.json"):
            with self.subTest(name):
                done = run("inspect", self.folder, "-o", "first.md", "-o", name, cwd=self.folder)
                self.assert_fails(done, 2, "is an input")
        self.assertEqual(self.config.read_text(), CONFIG)
        self.assertFalse((self.folder / "first.md").exists())

    def test_so_is_one_that_was_found_through_another(self):
        (self.folder / "serve.sh").write_text(f"vllm serve '{self.folder}' -tp 2\n")
        self.assert_fails(run("advise", self.folder / "serve.sh", "-o", self.config), 2, "is an input")
        with self.config.open() as piped:
            self.assert_fails(run("inspect", "-", "-o", self.config, stdin=piped), 2, "is an input")
        self.assert_fails(run("compare", LLAMA, self.config, "-o", self.config), 2, "is an input")
        self.assertEqual(self.config.read_text(), CONFIG)

    def test_a_read_only_file_stays(self):
        self.config.chmod(0o444)
        self.assert_fails(run("inspect", LLAMA, "-o", self.config), 3, "read-only")
        self.assert_fails(run("schema", "-o", self.config), 3, "read-only")
        self.assertEqual(self.config.read_text(), CONFIG)

    def test_an_earlier_report_is_replaced(self):
        for _ in range(2):
            self.assertEqual(run("inspect", self.folder, "-o", self.folder / "report.json").returncode, 0)


class Secrets(ProgramTest):
    def assert_hidden(self, *words, **options):
        for format in ("json", "text", "html"):
            done = run("inspect", *words, "--format", format, **options)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertNotIn("MADEUP", done.stdout + done.stderr)

    def test_of_a_connector_only_what_is_read(self):
        inner = {"kv_connector": "OffloadingConnector", "kv_connector_extra_config": {"cpu_bytes_to_use": 2**33}}
        clean = {
            "kv_connector": "MultiConnector",
            "kv_role": "kv_both",
            "kv_connector_extra_config": {"connectors": [inner]},
        }
        text = json.dumps(clean).replace('"cpu_bytes', '"sk": "MADEUP", "MADEUP": 1, "h": ["x: MADEUP"], "cpu_bytes')
        self.assert_hidden(LLAMA, "--kv-transfer-config", text)
        self.assert_hidden(LLAMA, "--kv-transfer-config=" + text)
        flags = inspect(LLAMA, "--kv-transfer-config", text)["scenario"]["flags"]
        self.assertEqual(json.loads(flags[1]), clean)

    def test_key_by_key(self):
        words = ["--kv-transfer-config.kv_connector", "NixlConnector", "--kv-transfer-config.kv_role", "kv_both"]
        self.assert_hidden(LLAMA, *words, "--kv-transfer-config.kv_connector_extra_config.sk", "MADEUP")
        self.assert_hidden(LLAMA, *words, "--kv-transfer-config.kv_connector_extra_config", '{"sk": "MADEUP"}')

    def test_other_objects(self):
        for flag in ("--model-loader-extra-config", "--additional-config", "--hf-overrides", "--kv-events-config"):
            with self.subTest(flag):
                self.assert_hidden(LLAMA, flag, '{"store": {"sk": "MADEUP", "h": ["MADEUP"]}}')
                self.assert_hidden(LLAMA, flag + ".sk", "MADEUP")
        self.assert_hidden(LLAMA, "--model-loader-extra-config", "{'sk': 'MADEUP'}")

    def test_a_models_config(self):
        config = json.loads(CONFIG) | {"_name_or_path": "s3://MADEUP", "trainer": {"wandb": ["MADEUP"], "steps": 5}}
        self.assert_hidden("-", input=json.dumps(config))
        self.assertEqual(inspect("-", input=json.dumps(config))["summary"], inspect(LLAMA)["summary"])

    def test_an_exception_in_a_log(self):
        start = (ROOT / "tests/source/logs/other-failure.log").read_text().splitlines()
        last = max(number for number, line in enumerate(start) if "Traceback" in line)
        for message in [
            "Command '['vllm', 'serve', '--api-key', 'MADEUP', 'MADEUP', '--port', '1']' failed",
            'Command ["vllm", "--hf-token", "MADEUP"] failed',
            "vllm serve m --api-key MADEUP --port 1 failed",
            "cannot reach the store with {'sk': 'MADEUP'}",
            "cannot reach the store with {'a': {'b': 1}, 'sk': 'MADEUP",
        ]:
            with self.subTest(message):
                text = "\n".join([*start[: last + 1], start[last].split("Traceback")[0] + "RuntimeError: " + message])
                self.assertEqual(inspect("-", "--model", LLAMA, input=text)["summary"]["refusal"], "failed_in_log")
                self.assert_hidden("-", "--model", LLAMA, input=text)


if __name__ == "__main__":
    unittest.main()
