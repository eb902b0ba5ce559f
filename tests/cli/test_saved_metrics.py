"""A server's metrics, saved to a file."""

import unittest

from program import caveats, rules
from test_servers import FIXTURES, REFERENCE, ServerTest


class SavedMetrics(ServerTest):
    TEXT = (FIXTURES / "vllm/metrics.txt").read_text()

    def test_as_people_save_them(self):
        earlier = self.TEXT.replace("} 0.25", "} 0.5")
        quoted = "".join(f"> {line}\n" for line in self.TEXT.splitlines())
        file = self.folder / "metrics"
        for text, encoding in [
            (self.TEXT, "utf-8-sig"),
            (self.TEXT.replace("\n", "\r\n"), "utf-16"),
            (f"$ curl localhost:8000/metrics\n```\n{quoted}```\n", "utf-8"),
            (earlier + self.TEXT, "utf-8"),
            (self.TEXT.replace("vllm:", "vllm_").replace("} 0.25", ",} 0.25 1790000000000"), "utf-8"),
        ]:
            with self.subTest(text[:40], encoding=encoding):
                file.write_bytes(text.encode(encoding))
                result = self.inspect(file, "--model", "acme/llama")
                self.assert_has(result["summary"], num_blocks=6001, max_model_len=8192)
                self.assert_has(result["server"], held=1500, address=None, read_at=None)
                self.assertEqual(result["scenario"]["source"].split("/")[-1], file.name)

    def test_what_cannot_be_read_is_named(self):
        for text, *named in [
            (self.TEXT, "chat", "--model"),
            (self.TEXT[:-60], "line 16", "cut off"),
            (self.TEXT.partition("# TYPE vllm:cache_config")[0], "cache_config_info"),
            (self.TEXT + self.TEXT.replace('"6001"', '"7001"'), "several servers"),
            (self.TEXT + self.TEXT.replace('"chat"', '"code"'), "2 models"),
        ]:
            with self.subTest(named):
                self.assert_fails(self.kvatlas("inspect", "-", input=text), 2, *named)

    def test_the_labels_tell_the_release_and_the_served_name_is_a_guess(self):
        result = self.inspect(FIXTURES / "vllm-older/metrics.txt")
        self.assertEqual(result["scenario"]["engine"], "vllm-0.10.2")
        self.assertRegex(caveats(result), "--max-model-len.*served under")

    @unittest.skipUnless(REFERENCE.exists(), "needs the reference answers")
    def test_a_real_run_with_windows(self):
        result = self.inspect(REFERENCE / "tiny-gemma/metrics.txt", "--model", REFERENCE / "tiny-gemma")
        self.assertEqual(result["scenario"]["engine"], "vllm-0.36.0")
        self.assert_has(result["summary"], num_blocks=30421, kv_cache_tokens=350012, max_model_len=2048)
        self.assertNotIn("prediction-mismatch", rules(result))
        self.assertTrue(result["summary"]["sizes_are_assumed"])
        # Its log shows what the metrics do not: it ran in float32, and its cache took 0.93 GiB.
        told = ["--model", REFERENCE / "tiny-gemma", "-tp", 1, "-pp", 1, "--dtype", "float32"]
        summary = self.inspect(REFERENCE / "tiny-gemma/metrics.txt", *told)["summary"]
        self.assertEqual((round(summary["allocated_bytes"] / 2**30, 2), summary["sizes_are_assumed"]), (0.93, False))


if __name__ == "__main__":
    unittest.main()
