"""The command line's contract: outputs, messages and exit statuses."""

import json
import shutil
import subprocess
import unittest

from program import (
    HAS_GUI,
    PATH_WITH_PROGRAM,
    ProgramTest,
    compare,
    connector,
    inspect,
    into,
    listed,
    output,
    run,
    sample_config,
)

LLAMA = sample_config("Llama-3.1-8B")
SMALL = ["--max-model-len", "1024", "--kv-cache-memory-bytes", "256M"]


class Commands(ProgramTest):
    def test_a_folder_a_file_and_standard_input_agree(self):
        shutil.copy(LLAMA, self.folder / "config.json")
        results = [inspect(self.folder, *SMALL), inspect(*SMALL, LLAMA), inspect("-", *SMALL, input=LLAMA.read_text())]
        # A block is 64 tokens of 32 layers, K and V, 8 heads of 128 in two bytes: 8 MiB.
        self.assertEqual([result["summary"]["num_blocks"] for result in results], [32] * 3)
        self.assertEqual(results[0]["scenario"]["model"], self.folder.name)

    def test_the_recorded_command_reproduces_the_result(self):
        first = inspect("sample:hybrid", "-pp", 2, "--rank", 5, env={"VLLM_KV_CACHE_LAYOUT": "HND"})
        again = subprocess.check_output(
            first["command"] + " --format json", shell=True, env={"PATH": PATH_WITH_PROGRAM}
        )
        self.assertEqual(json.loads(again), first)

    def test_secrets_are_never_saved(self):
        done = run(
            "inspect", "sample:dense", "--api-key", "hunter2", "--format", "json", env={"VLLM_API_KEY": "hunter2"}
        )
        self.assertEqual(done.returncode, 0)
        self.assertNotIn("hunter2", done.stdout + done.stderr)

    def test_bad_input_is_named_in_one_message(self):
        broken, unknown = self.folder / "broken.json", self.folder / "unknown.json"
        broken.write_text('{"model_type": "llama"\n"hidden_size"')
        unknown.write_text('{"model_type": "walrus"}')
        self.assert_fails(run("inspect", self.folder / "absent"), 2, "absent")
        self.assert_fails(run("inspect", self.folder), 2, "config.json")
        self.assert_fails(run("inspect", broken), 2, broken, "2")
        self.assert_fails(run("inspect", unknown), 2, unknown, "walrus")
        self.assert_fails(run("inspect"), 2, "config.json")
        self.assert_fails(run("inspcet"), 2, "inspcet")
        for flag, value in [
            ("--tensor-parallel-size", "two"),
            ("--block-size", "17"),
            ("--engine", "vlm"),
            ("--accelerator", "abacus"),
            ("--rank", "1"),
            ("--allocate", "tape"),
            ("--format", "docx"),
            ("--fail-on", "info"),
            ("-o", "report.docx"),
        ]:
            with self.subTest(flag):
                self.assert_fails(run("inspect", "sample:dense", flag, value), 2, flag)
        self.assert_fails(run("inspect", "sample:dense", "--verify"), 2, "--allocate")

    def test_a_refusal_is_a_result(self):
        self.assertEqual(inspect("sample:dense", "-tp", 3)["summary"]["refusal"], "heads_not_divisible_by_tp")
        self.assertEqual(run("inspect", "sample:dense", "-tp", 3, "--fail-on", "error").returncode, 1)

    def test_fail_on_tells_faulty_samples_from_clean_ones(self):
        for name in listed("samples"):
            with self.subTest(name):
                done = run("inspect", "sample:" + name, "--fail-on", "error")
                faulty = ("ascend-pr", "sglang-request", "save-race", "tpu-scratch")
                self.assertEqual(done.returncode, int(name.startswith(faulty)))
                self.assertLessEqual(max(map(len, done.stdout.splitlines())), 100)

    def test_slack_alone_fails_only_on_warning(self):
        flags = ["--engine", "ascend-pr3760", *connector("X")]
        statuses = [run("inspect", "sample:dense", *flags, "--fail-on", on).returncode for on in ("error", "warning")]
        self.assertEqual(statuses, [0, 1])

    def test_each_extension_picks_its_format(self):
        starts = {"a.txt": b"Starts", "a.json": b"{", "a.HTML": b"<!", "a.md": b"### Starts", "a.csv": b"section,"}
        starts |= {"a.svg": b"<svg"} | ({"a.png": b"\x89PNG", "a.pdf": b"%PDF"} if HAS_GUI else {})
        done = run("inspect", "sample:mla", *into(self.folder / name for name in starts))
        self.assertEqual((done.returncode, done.stdout), (0, ""), done.stderr)
        for name, start in starts.items():
            self.assertTrue((self.folder / name).read_bytes().startswith(start), name)
        self.assertEqual(run("inspect", self.folder / "a.json").stdout, (self.folder / "a.txt").read_text())

    def test_compare_takes_two_sources_or_one_with_flags(self):
        fp8 = ["--kv-cache-dtype", "fp8"]
        first, second, both = (self.folder / name for name in ("a.json", "b.json", "both.json"))
        output("inspect", LLAMA, *SMALL, "-o", first)
        output("inspect", LLAMA, *SMALL, *fp8, "-o", second)
        expected = compare(first, second)
        self.assertEqual(expected["before"], json.loads(first.read_text()))
        self.assertEqual([expected[side]["summary"]["num_blocks"] for side in ("before", "after")], [32, 64])
        self.assertEqual(compare(LLAMA, *SMALL, "--after", " ".join(fp8)), expected)
        self.assertEqual(compare("--after=" + " ".join(fp8), "--before", "", *SMALL, LLAMA), expected)
        piped = compare("-", "--after", " ".join(fp8), input=first.read_text())
        self.assertEqual(piped, expected)
        output("compare", first, second, "-o", both)
        self.assertEqual(compare(both), expected)

    def test_compare_names_what_is_missing(self):
        self.assert_fails(run("compare"), 2, "two sources")
        self.assert_fails(run("compare", "sample:dense"), 2, "--after")
        self.assert_fails(run("compare", "sample:dense", "--after"), 2, "--after")
        self.assert_fails(run("compare", "sample:dense", "--after", "sample:mla"), 2, "sample:mla")
        self.assert_fails(run("compare", "sample:dense", "--after", "--block-size 17"), 2, "--block-size")

    def test_compare_fails_only_on_what_is_new_or_worse(self):
        for words, status in [
            (["sample:packed", "sample:ascend-pr3760"], 1),
            (["sample:ascend-pr3760", "sample:packed"], 0),
            (["sample:ascend-pr3760", "sample:ascend-pr3760"], 0),
            (["sample:ascend-pr3760", "--after", "--kv-cache-memory-bytes 3G"], 0),
            (["sample:ascend-pr3760", "--after", "--kv-cache-memory-bytes 5G"], 1),
            (["sample:dense", "--before", "-tp 3", "--after", "--max-model-len 131072"], 1),
        ]:
            with self.subTest(words):
                self.assertEqual(run("compare", *words, "--fail-on", "error").returncode, status)

    def test_the_host_really_allocates_and_verifies(self):
        for sample, corrupts in [("hybrid", False), ("packed", False), ("ascend-pr3404", True)]:
            with self.subTest(sample):
                result = inspect("sample:" + sample, *SMALL, "--allocate", "host", "--verify")
                self.assertTrue(all(buffer["address"] for buffer in result["buffers"]))
                self.assertGreater(result["verification"]["bytes_checked"], 128 << 20)
                self.assertEqual(result["verification"]["corrupted_blocks"] > 0, corrupts)


if __name__ == "__main__":
    unittest.main()
