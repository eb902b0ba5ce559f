"""Hub ids, against servers on the loopback interface, and the size of a checkpoint."""

import json
import struct
import unittest

from loopback import SILENCE, Server
from program import ProgramTest, inspect, run, sample_config

CONFIG = sample_config("Llama-3.1-8B").read_bytes()
TOKEN = "hf_" + "q" * 34
MAIN = "/acme/llama/resolve/main/"
ABSENT = (404, {"X-Error-Code": "EntryNotFound"}, b"")
MODELOPT = b'{"producer": {"name": "modelopt"}, "quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}}'


def safetensors(size):
    header = json.dumps({"a": {"data_offsets": [0, 8]}, "b": {"data_offsets": [8, size]}}).encode()
    return struct.pack("<Q", len(header)) + header


def index(shards, **metadata):
    return json.dumps({"metadata": metadata, "weight_map": dict(enumerate(shards))}).encode()


class Hub(ProgramTest):
    def setUp(self):
        super().setUp()
        self.hub = Server(self, ABSENT)
        self.hub.pages[MAIN + "config.json"] = CONFIG
        self.env = {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": self.hub.url, "HF_HOME": str(self.folder), "no_proxy": "*"}

    def size(self):
        return inspect("acme/llama", env=self.env)["scenario"]["checkpoint_bytes"]

    def test_the_size_comes_from_a_header_an_index_or_the_shards(self):
        self.assertIsNone(self.size())
        self.hub.pages[MAIN + "model.safetensors"] = safetensors(1000)
        self.assertEqual(self.size(), 1000)
        shards = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
        self.hub.pages[MAIN + "model.safetensors.index.json"] = index(shards, total_size=7000)
        self.assertEqual(self.size(), 7000)
        self.hub.pages[MAIN + "model.safetensors.index.json"] = index(shards)
        self.hub.pages |= {MAIN + shards[0]: safetensors(3000), MAIN + shards[1]: safetensors(2000)}
        self.assertEqual(self.size(), 5000)
        ranges = {headers["Range"] for _, path, headers in self.hub.requests if path.endswith(".safetensors")}
        self.assertEqual(ranges, {"bytes=0-65535"})

    def test_the_size_scales_the_weights_and_moves_the_budget(self):
        (self.folder / "config.json").write_bytes(CONFIG)
        results = []
        for size in (15 * 10**9, 17 * 10**9):
            (self.folder / "model.safetensors").write_bytes(safetensors(size))
            results.append(inspect(self.folder))
            self.assertAlmostEqual(results[-1]["plan"]["device"]["estimated_weight_bytes"] / size, 1, places=3)
        budgets = [result["summary"]["budget_bytes"] for result in results]
        self.assertAlmostEqual((budgets[0] - budgets[1]) / 2e9, 1, places=3)
        halved = inspect(self.folder, "-tp", 2)["plan"]["device"]["estimated_weight_bytes"]
        self.assertAlmostEqual(halved / 8.5e9, 1, places=2)

    def test_a_pooling_module_makes_an_embedding_model(self):
        before = inspect("acme/llama", env=self.env)["plan"]["device"]["estimated_weight_bytes"]
        self.hub.pages[MAIN + "modules.json"] = b'[{"type": "sentence_transformers.models.Pooling"}]'
        after = inspect("acme/llama", env=self.env)["plan"]["device"]["estimated_weight_bytes"]
        self.assertEqual(before - after, 2 * 128256 * 4096)

    def put_model(self, folder, layers):
        folder.mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(json.loads(CONFIG) | {"num_hidden_layers": layers}))

    def put_in_cache(self, name):
        cached = self.folder / f"hub/models--acme--{name}"
        self.put_model(cached / "snapshots/abc", 3)
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text("abc")
        return cached

    def test_a_busy_hub_is_asked_again(self):
        self.hub.pages[MAIN + "config.json"] = [(503, {}, b""), (502, {}, b""), CONFIG]
        self.assertEqual(len(inspect("acme/llama", env=self.env)["groups"][0]["layers"]), 32)

    def test_an_implicit_token_can_be_withheld(self):
        env = self.env | {"HF_TOKEN": TOKEN, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}
        self.hub.pages[MAIN + "config.json"] = (401, {"X-Error-Code": "GatedRepo"}, b"")
        self.assert_fails(run("inspect", "acme/llama", env=env), 2, "HF_HUB_DISABLE_IMPLICIT_TOKEN")
        self.assertEqual([request.key for request in self.hub.requests], [None])

    def test_the_quantization_file_is_never_lost_silently(self):
        for status in (400, 401, 403, 500):
            self.hub.pages[MAIN + "hf_quant_config.json"] = (status, {}, b"")
            self.assert_fails(run("inspect", "acme/llama", env=self.env), 2, "hf_quant_config.json")

        cached = self.put_in_cache("llama-FP8")
        offline = self.env | {"HF_HUB_OFFLINE": "1"}
        self.assertIn("hf_quant_config.json", json.dumps(inspect("acme/llama-FP8", env=offline)["findings"]))
        self.hub.pages["/acme/llama-FP8/resolve/main/config.json"] = CONFIG
        self.hub.pages["/acme/llama-FP8/resolve/main/hf_quant_config.json"] = MODELOPT
        # 32 layers of K and V, for 8 heads of 128 bytes.
        result = inspect("acme/llama-FP8", "--kv-cache-memory-bytes=1G", "--max-model-len=4096", env=self.env)
        self.assertEqual(result["summary"]["kv_cache_tokens"], 2**30 // (32 * 2 * 8 * 128))
        (cached / ".no_exist/abc").mkdir(parents=True)
        (cached / ".no_exist/abc/hf_quant_config.json").touch()
        self.assertNotIn("hf_quant_config.json", json.dumps(inspect("acme/llama-FP8", env=offline)))

    def test_mistrals_params_are_fetched(self):
        params = {"dim": 4096, "n_layers": 5, "hidden_dim": 14336, "n_heads": 32, "n_kv_heads": 8, "vocab_size": 32768}
        self.hub.pages[MAIN + "params.json"] = json.dumps(params).encode()
        self.assertEqual(len(inspect("acme/llama", env=self.env)["groups"][0]["layers"]), 32)
        self.hub.pages[MAIN + "consolidated.safetensors"] = safetensors(3 * 10**9)
        for _ in ("beside config.json", "alone"):
            result = inspect("acme/llama", env=self.env)
            self.assertEqual(len(result["groups"][0]["layers"]), 5)
            self.assertEqual(result["scenario"]["checkpoint_bytes"], 3 * 10**9)
            self.hub.pages.pop(MAIN + "config.json", None)
        (self.folder / "saved.json").write_text(json.dumps(result))
        self.assertEqual(len(inspect(self.folder / "saved.json", "-tp", 2)["groups"][0]["layers"]), 5)

    def test_modelscope_has_a_cache_of_its_own(self):
        env = self.env | {"MODELSCOPE_CACHE": str(self.folder / "ms")}
        commands = ["VLLM_USE_MODELSCOPE=True vllm serve ", "SGLANG_USE_MODELSCOPE=1 sglang serve --model-path "]
        layouts = {"a1.5": "models/acme/a1___5", "b": "hub/models/acme/b", "c": "models/acme--c/snapshots/master"}
        for name, place in layouts.items():
            self.put_model(self.folder / "ms" / place, 3)
            for command in commands:
                self.assertEqual(
                    inspect("--command", f"{command}acme/{name}", env=env)["groups"][0]["layers"], [0, 1, 2]
                )
        self.assertEqual(self.hub.requests, [])
        self.assert_fails(run("inspect", "acme/b", env=env), 2, "acme/b")
        self.put_in_cache("llama")
        for command in commands:
            missing = ["--command", command + "acme/llama"]
            self.assert_fails(run("inspect", *missing, env=env), 2, "not in ModelScope's cache", "hf://acme/llama")
            self.assertEqual(inspect(*missing, "--model", "hf://acme/llama", env=env)["groups"][0]["layers"], [0, 1, 2])

    def test_the_cache_comes_first_and_a_revision_is_honoured(self):
        self.put_in_cache("llama")
        self.assertEqual(inspect("acme/llama", env=self.env)["groups"][0]["layers"], [0, 1, 2])
        self.assertEqual(self.hub.requests, [])
        self.hub.pages["/acme/llama/resolve/refs%2Fpr%2F7/config.json"] = CONFIG
        result = inspect("acme/llama", "--revision", "refs/pr/7", env=self.env)
        self.assertEqual(len(result["groups"][0]["layers"]), 32)

    def test_each_failure_has_its_own_message(self):
        for reply, named in [
            ((401, {"X-Error-Code": "GatedRepo"}, TOKEN.encode()), "gated"),
            ((404, {"X-Error-Code": "RepoNotFound"}, b""), "not found on the Hub"),
            ((404, {"X-Error-Code": "RevisionNotFound"}, b""), "--revision"),
            (ABSENT, "no config.json"),
            ((429, {"Retry-After": 30}, b""), "in 30 seconds"),
            ((503, {}, b""), "503"),
            ((403, {}, b""), "a proxy or a mirror"),
            ((403, {"X-Error-Code": "GatedRepo"}, b""), "is gated"),
            ((302, {"Location": MAIN + "config.json"}, b""), "redirects"),
            (b"<html>Sign in</html>", "web page"),
            (SILENCE, "timed out after 0.5 s"),
        ]:
            with self.subTest(named):
                self.hub.pages[MAIN + "config.json"] = reply
                limit = {"KVATLAS_HUB_TIMEOUT": "0.5"} if reply is SILENCE else {}
                done = run("inspect", "acme/llama", env=self.env | limit | {"HF_TOKEN": TOKEN})
                self.assert_fails(done, 2, named)
                self.assertNotIn(TOKEN, done.stderr)

    def test_offline_and_for_a_missing_file_nothing_is_asked(self):
        self.assert_fails(run("inspect", "acme/llama", env=self.env | {"HF_HUB_OFFLINE": "1"}), 2, "HF_HUB_OFFLINE")
        for name in ("models/config.json", "./llama", "server.log", "a/b/c"):
            self.assert_fails(run("inspect", name, env=self.env), 2, "no such file")
        self.assert_fails(run("inspect", "--command", "hunter2", env=self.env), 2, "--command")
        self.assertEqual(self.hub.requests, [])

    def test_the_token_goes_to_the_hub_alone(self):
        store = Server(self, ABSENT)
        store.pages["/blob"] = safetensors(1000)
        self.hub.pages[MAIN + "model.safetensors"] = (302, {"Location": store.url + "/blob"}, b"")
        (self.folder / "token").write_text(TOKEN + "\n")
        result = inspect("acme/llama", env=self.env)
        self.assertEqual(result["scenario"]["checkpoint_bytes"], 1000)
        self.assertEqual({request.key for request in self.hub.requests}, {"Bearer " + TOKEN})
        self.assertEqual([request.key for request in store.requests], [None])
        self.assertNotIn(TOKEN, json.dumps(result))

    def test_a_redirect_may_be_relative(self):
        self.hub.pages[MAIN + "model.safetensors"] = (307, {"Location": "moved"}, b"")
        self.hub.pages[MAIN + "moved"] = safetensors(1000)
        self.assertEqual(inspect("acme/llama", env=self.env)["scenario"]["checkpoint_bytes"], 1000)

    def test_a_proxy_is_used(self):
        proxy = Server(self, ABSENT)
        proxy.pages[self.hub.url + MAIN + "config.json"] = CONFIG
        inspect("acme/llama", env=self.env | {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""})
        self.assertEqual(self.hub.requests, [])


if __name__ == "__main__":
    unittest.main()
