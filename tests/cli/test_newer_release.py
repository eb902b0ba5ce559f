"""A flag that no known release has: a warning on a newer release, and bad input on any other."""

import json
import unittest

from program import ROOT, ProgramTest, inspect, run, sample_config

MODEL = sample_config("Llama-3.1-8B")
NEWER = ["--engine", "vllm-9.0.0"]
LOG = (ROOT / "tests/source/logs/extensible.log").read_text()


class UnknownFlags(ProgramTest):
    def assert_warned(self, *words):
        result = inspect(*words)
        self.assertEqual(result["summary"]["max_model_len"], 8192)
        saved = self.write(result, "saved.json")
        for text in (saved.read_text(), run("inspect", *words).stdout, run("inspect", saved).stdout):
            self.assertIn("--brand-new is in no vLLM release", text)
            self.assertNotIn("s3cret", text)

    def test_on_the_command_line(self):
        for unknown in ("--brand-new", "--brand-new s3cret s3cret2", "--brand_new=s3cret", "--brand-new.key s3cret"):
            with self.subTest(unknown):
                words = [MODEL, *unknown.split(), "--max-model-len", 8192]
                self.assert_warned(*words, *NEWER)
                self.assert_fails(run("inspect", *words), 2, "unknown flag --brand-new")

    def test_in_a_launch(self):
        flags = "--brand-new s3cret --max-model-len 8192"
        script = self.write(f"vllm serve {MODEL} {flags}\n", "serve.sh")
        self.assert_warned(script, *NEWER)
        self.assert_fails(run("inspect", script), 2, "unknown flag --brand-new")
        self.assert_warned("--command", f"docker run vllm/vllm-openai:v9.0.0 --model {MODEL} {flags}")

    def test_in_a_file_of_flags(self):
        for value in ("s3cret", "false", "[s3cret, --port]"):
            with self.subTest(value):
                flags = self.write(f"max-model-len: 8192\nbrand_new: {value}\n", "flags.yaml")
                self.assert_warned("--command", f"vllm serve {MODEL} --config '{flags}'", *NEWER)

    def test_in_a_log(self):
        text = LOG.replace("non-default args: {", "non-default args: {'brand_new': 's3cret', ")
        self.assert_warned(self.write(text.replace("0.35.0", "9.0.0"), "newer.log"), "--model", MODEL)
        known = inspect(self.write(text, "known.log"), "--model", MODEL)
        self.assertNotIn("brand", json.dumps(known))

    def test_in_a_command_beside_a_log(self):
        lines = [line for line in LOG.replace("0.35.0", "9.0.0").splitlines() if "non-default args" not in line]
        text = "\n".join([f"vllm serve {MODEL} --brand-new s3cret --max-model-len 8192", *lines])
        self.assert_warned(self.write(text, "report.txt"), "--model", MODEL)

    def test_an_unknown_value_is_still_bad_input(self):
        self.assert_fails(run("inspect", MODEL, *NEWER, "--kv-cache-dtype", "fp3"), 2, "--kv-cache-dtype", "fp3")


if __name__ == "__main__":
    unittest.main()
