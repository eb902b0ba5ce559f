"""Input past each limit is refused by name, under a cap of 1 GB of memory and 5 s of processor."""

import json
import resource
import subprocess
import unittest

from program import HAS_SANITIZER, MIB, ROOT, ProgramTest, run, sample_config

LLAMA = json.loads(sample_config("Llama-3.1-8B").read_text())
LAYOUT = json.loads((ROOT / "samples/recordings/proposed.json").read_text())


def cap():
    if not HAS_SANITIZER:
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


class Limits(ProgramTest):
    def assert_refused(self, content, *named, size=None):
        path = self.folder / "input"
        with path.open("wb") as file:
            file.write(content if isinstance(content, bytes) else content.encode())
            file.truncate(size)
        self.assert_fails(run("inspect", path, preexec_fn=cap), 2, *named)

    def test_file_size(self):
        self.assert_refused("{" + " " * MIB, "32 MiB", size=33 * MIB)
        self.assert_refused("INFO starting\n" * 10_000, "2 GiB", size=2049 * MIB)
        self.assert_refused(b"\x80\x04}", "2 GiB", size=2049 * MIB)
        self.assert_refused("vllm serve ./model " + "--x " * MIB, "1 MiB")

    def test_a_pipe_that_never_ends(self):
        with subprocess.Popen(["yes", "INFO again"], stdout=subprocess.PIPE) as endless:
            self.assert_fails(run("inspect", "-", stdin=endless.stdout, preexec_fn=cap), 2, "256 MiB")

    def test_nesting(self):
        self.assert_refused('{"a":' + "[" * MIB, "64")
        for depth in (65, 100_000):
            self.assert_refused("model: ./model\ntensor-parallel-size: " + "[" * depth + "]" * depth, "limit of 64")
        deep = '{"a":' * 20_000 + "1" + "}" * 20_000
        self.assert_fails(run("inspect", "sample:dense", "--hf-overrides", deep, preexec_fn=cap), 2, "64")

    def test_the_number_of_values(self):
        self.assert_refused('{"a":[' + "{}," * (10 * MIB) + "1]}", "4000000 values")
        doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
        self.assert_refused("model: ./model\ntensor-parallel-size: 2\na0: &a0 x\n" + doubling, "200000 values")
        self.assert_refused("A=xx\n" + "A=$A$A\n" * 60 + "vllm serve ./model $A", "4 MiB")
        self.assert_refused("".join(f"f{n}() {{ " + f"f{n + 1}; " * 9 + "}\n" for n in range(12)) + "f0", "4 MiB")

    def test_many_documents_words_and_variables(self):
        self.assert_refused("args:\n- vllm\n" + "---\n#\n" * 100_000, "10,000 documents")
        self.assert_refused("vllm serve ./model " + "a " * 100_000, "belongs to no flag")
        self.assert_refused("B=xxxxxxxx\nA=" + "$B" * 200_000 + "\nvllm serve", "names no model")

    def test_layers_and_dimensions(self):
        for key, value in [("num_hidden_layers", 1025), ("num_hidden_layers", 10**30), ("head_dim", 2**24 + 1)]:
            self.assert_refused(json.dumps(LLAMA | {key: value}), key)

    def test_views(self):
        self.assert_refused(json.dumps(LAYOUT | {"views": LAYOUT["views"][:1] * 4097}), "views", "4,096")

    def test_layers_on_the_same_bytes(self):
        def capture(layers):
            views = [LAYOUT["views"][0] | {"name": f"kv{layer}", "layer": layer} for layer in range(layers)]
            rest = {key: value for key, value in LAYOUT.items() if key not in ("groups", "accessors", "registered")}
            return json.dumps(
                rest | {"stage": "allocated", "buffers": [{"name": "pool", "size": 2**27}], "views": views}
            )

        self.assertEqual(run("inspect", "-", input=capture(256)).returncode, 0)
        self.assert_refused(capture(257), "same bytes", "256")

    def test_flags(self):
        for flag, value in [
            ("--tensor-parallel-size", 4097),
            ("--block-size", 2**21),
            ("--max-model-len", 2**32 + 1),
            ("--kv-cache-memory-bytes", 2**64),
            ("--available-gib", 2**21),
            ("--request-len", 2**64),
        ]:
            with self.subTest(flag):
                self.assert_fails(run("inspect", "sample:dense", flag, value, preexec_fn=cap), 2, flag)

    def test_sizes_never_wrap(self):
        wide = dict.fromkeys(["head_dim", "num_attention_heads", "num_key_value_heads", "hidden_size"], 2**24)
        self.assert_refused(json.dumps(LLAMA | wide | {"num_hidden_layers": 1024}), "64 bits")


if __name__ == "__main__":
    unittest.main()
