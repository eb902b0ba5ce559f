"""Hub ids, against servers on the loopback interface, and the size of a checkpoint."""

import json
import struct
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from program import ProgramTest, inspect, run

CONFIG = (Path(__file__).parents[2] / "samples/models/Llama-3.1-8B.json").read_bytes()
TOKEN = "hf_" + "q" * 34
MAIN = "/acme/llama/resolve/main/"


def safetensors(size):
    header = json.dumps({"a": {"data_offsets": [0, 8]}, "b": {"data_offsets": [8, size]}}).encode()
    return struct.pack("<Q", len(header)) + header


def index(shards, **metadata):
    return json.dumps({"metadata": metadata, "weight_map": dict(enumerate(shards))}).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        reply = self.server.replies.get(self.path, (404, {"X-Error-Code": "EntryNotFound"}, b""))
        if reply == "silence":
            self.server.is_over.wait()
            return
        status, headers, body = (200, {}, reply) if isinstance(reply, bytes) else reply
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Hub(ProgramTest):
    def serve(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.replies, server.requests, server.is_over = {}, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        for step in (server.server_close, server.shutdown, server.is_over.set):
            self.addCleanup(step)
        return server

    def setUp(self):
        super().setUp()
        self.hub = self.serve()
        self.hub.replies[MAIN + "config.json"] = CONFIG
        self.env = {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": self.hub.url, "HF_HOME": str(self.folder), "no_proxy": "*"}

    def size(self):
        return inspect("acme/llama", env=self.env)["scenario"]["checkpoint_bytes"]

    def test_the_size_comes_from_a_header_an_index_or_the_shards(self):
        self.assertIsNone(self.size())
        self.hub.replies[MAIN + "model.safetensors"] = safetensors(1000)
        self.assertEqual(self.size(), 1000)
        shards = [f"model-0000{number}-of-00002.safetensors" for number in (1, 2)]
        self.hub.replies[MAIN + "model.safetensors.index.json"] = index(shards, total_size=7000)
        self.assertEqual(self.size(), 7000)
        self.hub.replies[MAIN + "model.safetensors.index.json"] = index(shards)
        self.hub.replies |= {MAIN + shards[0]: safetensors(3000), MAIN + shards[1]: safetensors(2000)}
        self.assertEqual(self.size(), 5000)
        ranges = {headers["Range"] for path, headers in self.hub.requests if path.endswith(".safetensors")}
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
        self.hub.replies[MAIN + "modules.json"] = b'[{"type": "sentence_transformers.models.Pooling"}]'
        after = inspect("acme/llama", env=self.env)["plan"]["device"]["estimated_weight_bytes"]
        self.assertEqual(before - after, 2 * 128256 * 4096)

    def test_the_cache_comes_first_and_a_revision_is_honoured(self):
        cached = self.folder / "hub/models--acme--llama"
        (cached / "snapshots/abc").mkdir(parents=True)
        (cached / "snapshots/abc/config.json").write_text(json.dumps(json.loads(CONFIG) | {"num_hidden_layers": 3}))
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text("abc")
        self.assertEqual(inspect("acme/llama", env=self.env)["groups"][0]["layers"], [0, 1, 2])
        self.assertEqual(self.hub.requests, [])
        self.hub.replies["/acme/llama/resolve/refs%2Fpr%2F7/config.json"] = CONFIG
        result = inspect("acme/llama", "--revision", "refs/pr/7", env=self.env)
        self.assertEqual(len(result["groups"][0]["layers"]), 32)

    def test_each_failure_has_its_own_message(self):
        for reply, named in [
            ((401, {"X-Error-Code": "GatedRepo"}, TOKEN.encode()), "gated"),
            ((404, {"X-Error-Code": "RepoNotFound"}, b""), "not found on the Hub"),
            ((404, {"X-Error-Code": "RevisionNotFound"}, b""), "--revision"),
            ((404, {"X-Error-Code": "EntryNotFound"}, b""), "no config.json"),
            ((429, {"Retry-After": 30}, b""), "in 30 seconds"),
            ((503, {}, b""), "503"),
            ((302, {"Location": MAIN + "config.json"}, b""), "redirects"),
            (b"<html>Sign in</html>", "web page"),
            ("silence", "timed out after 0.5 s"),
        ]:
            with self.subTest(named):
                self.hub.replies[MAIN + "config.json"] = reply
                limit = {"KVATLAS_HUB_TIMEOUT": "0.5"} if reply == "silence" else {}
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
        store = self.serve()
        store.replies["/blob"] = safetensors(1000)
        self.hub.replies[MAIN + "model.safetensors"] = (302, {"Location": store.url + "/blob"}, b"")
        (self.folder / "token").write_text(TOKEN + "\n")
        result = inspect("acme/llama", env=self.env)
        self.assertEqual(result["scenario"]["checkpoint_bytes"], 1000)
        self.assertEqual({headers["Authorization"] for _, headers in self.hub.requests}, {"Bearer " + TOKEN})
        self.assertEqual([headers["Authorization"] for _, headers in store.requests], [None])
        self.assertNotIn(TOKEN, json.dumps(result))

    def test_a_redirect_may_be_relative(self):
        self.hub.replies[MAIN + "model.safetensors"] = (307, {"Location": "moved"}, b"")
        self.hub.replies[MAIN + "moved"] = safetensors(1000)
        self.assertEqual(inspect("acme/llama", env=self.env)["scenario"]["checkpoint_bytes"], 1000)

    def test_a_proxy_is_used(self):
        proxy = self.serve()
        proxy.replies[self.hub.url + MAIN + "config.json"] = CONFIG
        inspect("acme/llama", env=self.env | {"http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""})
        self.assertEqual(self.hub.requests, [])


if __name__ == "__main__":
    unittest.main()
