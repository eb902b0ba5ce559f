"""Running servers, against stand-ins on the loopback interface."""

import json
import re
import shlex
import shutil
import socket
import unittest

from loopback import SILENCE, Server
from program import ROOT, SHARED, ProgramTest, caveats, inspect, json_of, rules, run, sample_config

FIXTURES = ROOT / "tests/source/servers"
REFERENCE = SHARED / "reference/server"
PAGES = {"/metrics": "metrics.txt", "/v1/models": "models.json", "/version": "version.json"}
KEY = "a-key-of-this-test"
# Llama 3.1 8B: 32 layers with K and V of 8 heads of 128, in two bytes each.
TOKEN_BYTES = 32 * 2 * 8 * 128 * 2


class ServerTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.env = {"HF_HUB_CACHE": str(self.folder)}
        model = self.folder / "models--acme--llama/snapshots/main"
        model.mkdir(parents=True)
        shutil.copy(sample_config("Llama-3.1-8B"), model / "config.json")

    def serve(self, fixture=None, with_info=False):
        server = Server(self)
        for path, name in (PAGES | ({"/server_info": "server_info.json"} if with_info else {})).items():
            if fixture and (FIXTURES / fixture / name).exists():
                server.pages[path] = (FIXTURES / fixture / name).read_text()
        return server

    def edit(self, server, path, *changes):
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            self.assertIn(old, server.pages[path])
            server.pages[path] = server.pages[path].replace(old, new)

    def inspect(self, *words, **options):
        return inspect(*words, env=self.env, **options)

    def kvatlas(self, *words, **options):
        return run(*words, env=self.env, **options)

    def assert_has(self, values, **expected):
        self.assertEqual({key: values[key] for key in expected}, expected)


class Vllm(ServerTest):
    def test_the_count_is_the_pool_and_the_rest_is_said_to_be_assumed(self):
        server = self.serve("vllm")
        result = self.inspect(server.url)
        self.assert_has(result["summary"], starts=True, num_blocks=6001, block_size=64, max_model_len=8192)
        self.assert_has(result["summary"], requests_that_fit=6000 * 64 // 8192, budget_is_estimate=False)
        self.assert_has(result["summary"], planned_bytes=6001 * 64 * TOKEN_BYTES, kv_cache_tokens=384064)
        self.assert_has(result["server"], address=server.url, version="0.36.0", capacity=6000, held=1500, usage=0.25)
        self.assert_has(result["server"], running_requests=31, waiting_requests=4, preemptions=7)
        self.assert_has(result["server"], queried_tokens=2_000_000, hit_tokens=800_000, hit_rate=0.4)
        self.assert_has(result["scenario"], model="llama", engine="vllm-0.36.0")
        self.assertIn("--tensor-parallel-size", caveats(result))
        self.assertNotIn("prediction-mismatch", rules(result))
        self.assertEqual({request.method for request in server.requests}, {"GET"})

    def test_sizes_are_estimates_until_the_ranks_and_the_dtype_are_known(self):
        url, saved = self.serve("vllm").url, self.folder / "saved.json"
        self.kvatlas("inspect", url, "-o", saved)
        # The pool's 6,001 blocks of 8 MiB, and what is cut from it.
        size = r"(.?)\b(?:46\.\d+ GiB|50,\d{3},\d{3},\d{3})"
        for source, form in ((url, "text"), (url, "md"), (url, "html"), (url, "svg"), (saved, "text")):
            with self.subTest(form):
                text = self.kvatlas("inspect", source, "--format", form).stdout
                # The arithmetic marks each result, and not the operands.
                self.assertEqual(set(re.findall(size, text.partition("Arithmetic")[0])), {"~"})
                self.assertNotRegex(text, r"~(6,001|384,064|46 requests)")
        text = self.kvatlas("inspect", url, "--explain").stdout
        self.assertEqual(set(re.findall(r"(.)\b(?:1 GiB|128 KiB|256 KiB)", text)), {"~"})  # A request, a token, a page.
        rows = self.kvatlas("inspect", url, "--format", "csv").stdout
        self.assertRegex(rows, r"(?s)num_blocks,6001,,.*planned_bytes,50340036608,yes")
        for words, is_assumed in (("-tp 1", True), ("-tp 1 -pp 1 --dtype bfloat16", False)):
            self.assertEqual(self.inspect(url, *words.split())["summary"]["sizes_are_assumed"], is_assumed)
        self.assertFalse(self.inspect(self.serve("vllm", with_info=True).url)["summary"]["sizes_are_assumed"])

    def test_a_forks_own_format_leaves_the_sizes_estimates(self):
        server = self.serve("vllm", with_info=True)
        self.edit(server, "/metrics", 'cache_dtype="auto"', 'cache_dtype="our_own"')
        self.assert_has(self.inspect(server.url)["summary"], num_blocks=6001, sizes_are_assumed=True)

    def test_nothing_is_said_of_a_log(self):
        for fixture in ("vllm", "vllm-older", "sglang"):
            for words in ([], ["--kv-cache-dtype", "fp8_e5m2"]):
                with self.subTest(fixture, words=words):
                    text = self.kvatlas("inspect", self.serve(fixture).url, *words).stdout
                    self.assertIn("Cache in use", text)
                    self.assertNotRegex(" ".join(text.split()), r"[Tt]he log\b|line 0")

    def test_server_info_gives_the_settings_and_the_card(self):
        result = self.inspect(self.serve("vllm", with_info=True).url)
        self.assert_has(result["plan"], tensor_parallel=2, max_num_seqs=40, accelerator="l40s")
        self.assert_has(result["summary"], num_blocks=6001, planned_bytes=6001 * 64 * TOKEN_BYTES // 2)
        self.assertEqual((result["server"]["assumed_flags"], caveats(result)), ([], ""))
        self.assertNotIn("never-to-be-kept", json.dumps(result))

    def test_a_flag_completes_what_is_untold_and_questions_what_is_told(self):
        url = self.serve("vllm").url
        own = self.inspect(
            url, "-tp", 4, "--max-model-len", 8192, "--kv-cache-dtype", "auto", "--enable-prefix-caching"
        )
        self.assert_has(own["summary"], num_blocks=6001, planned_bytes=6001 * 64 * TOKEN_BYTES // 4)
        self.assertEqual(caveats(own), "")
        other = self.inspect(url, "-tp", 4, "--kv-cache-dtype", "fp8")
        self.assertAlmostEqual(other["summary"]["num_blocks"], 2 * 6001, delta=120)
        self.assertEqual(other["server"]["held"], 1500)

    def test_other_commands(self):
        url = self.serve("vllm").url
        both = json_of("compare", url, "--after", "-tp 2", env=self.env)
        self.assert_has(both["before"]["summary"], num_blocks=6001, budget_is_estimate=False)
        self.assertTrue(both["after"]["summary"]["budget_is_estimate"])
        self.assertGreater(both["after"]["summary"]["num_blocks"], 2 * 6001)
        advice = json_of("advise", url, env=self.env)
        self.assertEqual(advice["summary"]["num_blocks"], 6001)
        self.assertIn("--kv-cache-dtype", [flag for each in advice["advice"] for flag in each["flags"]])
        moved = json_of("transfer", url, env=self.env)
        self.assertEqual(moved["transfer"]["bytes"], 8192 * TOKEN_BYTES)

    def test_every_format_and_the_saved_file_keep_the_load(self):
        server = self.serve("vllm")
        saved = self.folder / "saved.json"
        self.kvatlas("inspect", server.url, "-o", saved)
        server.requests.clear()
        for words in ([], ["--request-len", 1024]):
            self.assertEqual(self.inspect(saved, *words)["server"], json.loads(saved.read_text())["server"])
            self.assertEqual(self.inspect(saved, *words)["summary"]["num_blocks"], 6001)
        for name in ("text", "md", "html", "svg"):
            self.assertIn("1,500 of 6,000 blocks", self.kvatlas("inspect", saved, "--format", name).stdout)
        self.assertIn("server,held,1500", self.kvatlas("inspect", saved, "--format", "csv").stdout)
        self.assertEqual(server.requests, [])

    def test_an_older_release(self):
        result = self.inspect(self.serve("vllm-older", with_info=True).url)
        self.assert_has(result["summary"], num_blocks=40001, planned_bytes=40001 * 16 * TOKEN_BYTES // 2 // 4)
        self.assert_has(result["server"], held=4000, hit_rate=0.25, hit_tokens=None)
        self.assertEqual((result["scenario"]["engine"], result["plan"]["device"]["utilization"]), ("vllm-0.10.2", 0.8))

    def with_second_engine(self, server, *changes):
        second = server.pages["/metrics"].replace('engine="0"', 'engine="1"').replace("} 0.25", "} 0.75")
        server.pages["/metrics"] += second.replace(*changes) if changes else second

    def test_data_parallel_engines_each_show_the_sum_of_their_blocks(self):
        server = self.serve("vllm")
        self.edit(server, "/metrics", '"6001"', '"12002"')
        self.with_second_engine(server)
        result = self.inspect(server.url)
        self.assertEqual((result["summary"]["num_blocks"], result["plan"]["data_parallel"]), (6001, 2))
        self.assert_has(result["server"], capacity=12000, held=6000, running_requests=62, preemptions=14)
        self.assertEqual([each["held"] for each in result["scenario"]["server"]["schedulers"]], [1500, 4500])

    def test_engines_that_show_their_own_blocks(self):
        server = self.serve("vllm")
        self.with_second_engine(server, '"6001"', '"5001"')
        result = self.inspect(server.url)
        self.assertEqual((result["summary"]["num_blocks"], result["server"]["capacity"]), (5001, 11000))
        self.assertNotIn("prediction-mismatch", rules(result))

    def test_the_rust_front_end_adds_nothing_up_and_always_has_the_series_of_drafts(self):
        server = self.serve("vllm")
        self.edit(server, "/metrics", 'effective_attention_block_size="64",', "")
        server.pages["/metrics"] += 'vllm:spec_decode_num_drafts_total{engine="0",model_name="chat"} 0\n'
        self.with_second_engine(server)
        server.pages["/metrics"] += "# EOF\n"
        result = self.inspect(server.url, "-tp", 1)
        self.assertEqual((result["summary"]["num_blocks"], caveats(result)), (6001, ""))

    def test_a_block_size_that_is_not_the_default(self):
        server = self.serve("vllm")
        self.edit(server, "/metrics", '="64"', '="32"', "46.8828125", str(6001 / 256), "384064", str(6001 * 32))
        result = self.inspect(server.url)
        self.assert_has(result["summary"], block_size=32, num_blocks=6001, requests_that_fit=6000 // 256)
        self.assertNotIn("prediction-mismatch", rules(result))

    def test_a_block_size_from_before_the_workers_raised_it(self):
        server = self.serve("vllm-older")
        self.edit(server, "/metrics", '"fp8"', '"auto"', '"40001"', '"3000"', '"True"', '"False"')
        self.edit(server, "/version", "0.10.2", "0.19.1")
        words = ["--model", "sample:Qwen3-Next-80B-A3B", "-tp", 4]
        planned = inspect("sample:Qwen3-Next-80B-A3B", "-tp", 4, "--engine", "vllm-0.19.1")["summary"]["block_size"]
        self.assert_has(self.inspect(server.url, *words)["summary"], block_size=planned, num_blocks=3000)

    def test_the_tokens_of_a_pool_with_windows_tell_its_batch(self):
        config = json.loads(sample_config("Llama-3.1-8B").read_text())
        model = self.write(
            config | {"model_type": "mistral", "architectures": ["MistralForCausalLM"], "sliding_window": 1024}
        )
        # A request takes its window and two batches of 512, and a block more as the window straddles them.
        concurrency = 6001 / ((1024 + 2 * 512) // 64 + 1)
        server = self.serve("vllm")
        self.edit(server, "/metrics", "46.8828125", str(concurrency), "384064", str(int(concurrency * 8192)))
        result = self.inspect(server.url, "--model", model)
        self.assertIn("--max-num-batched-tokens 512", result["command"])
        self.assertNotIn("prediction-mismatch", rules(result))
        self.assertIn(
            "prediction-mismatch", rules(self.inspect(server.url, "--model", model, "--max-num-batched-tokens", 4096))
        )

    def test_its_command_gives_the_result_again(self):
        for fixture in ("vllm", "vllm-older", "sglang"):
            for with_info in (False, True):
                with self.subTest(fixture, with_info=with_info):
                    first = self.inspect(self.serve(fixture, with_info).url)
                    again = self.inspect(*shlex.split(first["command"].replace("kvatlas inspect ", "")))
                    self.assertEqual((again["summary"], rules(again)), (first["summary"], rules(first)))

    def test_a_hybrids_block_size_tells_its_ranks_or_stops_the_answer(self):
        model = "sample:Qwen3-Next-80B-A3B"
        size = inspect(model, "-tp", 4)["summary"]["block_size"]
        server = self.serve("vllm")
        self.edit(server, "/metrics", '="64"', f'="{size}"')
        result = self.inspect(server.url, "--model", model)
        self.assert_has(result["summary"], block_size=size, num_blocks=6001)
        self.assertIn("--tensor-parallel-size 4 is assumed", caveats(result))
        self.assert_fails(
            self.kvatlas("inspect", server.url, "--model", model, "-tp", 1), 2, f"blocks of {size} tokens"
        )

    def test_weights_that_one_card_cannot_hold_choose_no_smaller_card(self):
        server = self.serve("vllm")
        self.edit(server, "/metrics", '"6001"', '"401"')
        result = self.inspect(server.url, "--model", "sample:DeepSeek-V3")
        self.assert_has(result["summary"], starts=True, num_blocks=401)
        self.assertIn(result["plan"]["accelerator"], ("h100", "h200"))

    def test_a_fixed_budget_shows_that_an_assumption_is_wrong(self):
        server = self.serve("vllm-older")
        budget = 40001 * 16 * TOKEN_BYTES // 2 // 4
        self.edit(server, "/metrics", 'swap_space="4"', f'kv_cache_memory_bytes="{budget}"')
        for words, differs in (([], True), (["-tp", 4], False)):
            result = self.inspect(server.url, *words)
            self.assert_has(result["summary"], starts=True, num_blocks=40001)
            self.assertEqual("prediction-mismatch" in rules(result), differs)

    def test_a_count_too_large_for_one_card_still_starts(self):
        server = self.serve("vllm-older")
        self.edit(server, "/metrics", '"40001"', '"480001"')
        self.assert_has(self.inspect(server.url)["summary"], starts=True, num_blocks=480001)

    def test_without_a_count_the_pool_is_an_estimate(self):
        server = self.serve("vllm-older")
        self.edit(server, "/metrics", '"40001"', '"None"')
        result = self.inspect(server.url)
        self.assertTrue(result["summary"]["budget_is_estimate"])
        self.assert_has(result["server"], usage=0.1, held=None)
        self.assertIn("num_gpu_blocks", caveats(result))

    def test_speculation_and_sleep_are_named(self):
        server = self.serve("vllm")
        self.edit(server, "/metrics", 'awake"} 1.0', 'awake"} 0.0')
        server.pages["/metrics"] += 'vllm:spec_decode_num_drafts_total{engine="0",model_name="chat"} 5.0\n'
        self.assertRegex(caveats(self.inspect(server.url, "-tp", 1)), "--speculative-config.*asleep")

    def test_a_root_that_is_not_here_is_not_replaced_by_the_served_name(self):
        server = self.serve("vllm-older")
        self.edit(server, "/v1/models", '"root": "acme/llama"', '"root": "/models/tuned"')
        self.assert_fails(self.kvatlas("inspect", server.url), 2, "/models/tuned", "--model")
        self.assertIn("--model acme/llama", self.inspect(server.url, "--model", "acme/llama")["command"])

    def test_a_server_chooses_no_file_and_no_flag(self):
        server = self.serve("vllm")
        self.edit(server, "/metrics", 'cache_dtype="auto",eff', 'cache_dtype="--enforce-eager",eff')
        self.edit(server, "/version", "0.36.0", "0.36.0\\u001b[2J<b>")
        result = self.inspect(server.url)
        self.assertEqual(result["server"]["version"], "0.36.0")
        self.assertNotIn("--enforce-eager", result["scenario"]["flags"])
        self.assertIn("--kv-cache-dtype is left out", caveats(result))
        self.edit(server, "/v1/models", "acme/llama", str(sample_config("Llama-3.1-8B")))
        self.assert_fails(self.kvatlas("inspect", server.url), 2, "not a model folder")

    def test_without_its_metrics_it_is_refused_by_name(self):
        server = self.serve("vllm")
        del server.pages["/metrics"]
        self.assert_fails(self.kvatlas("inspect", server.url), 2, "is vLLM", "--disable-log-stats")
        self.edit(server, "/v1/models", '"vllm"', '"llamacpp"')
        self.assert_fails(self.kvatlas("inspect", server.url), 2, "vLLM or SGLang", "404", "llamacpp")


class Sglang(ServerTest):
    def check(self, result):
        self.assert_has(result["summary"], starts=True, kv_cache_tokens=600_000, max_model_len=16384)
        self.assertEqual((result["scenario"]["engine"], result["plan"]["tensor_parallel"]), ("sglang-1.0.1", 2))
        self.assertNotIn("prediction-mismatch", rules(result))
        self.assertNotIn("never-to-be-kept", json.dumps(result))

    def test_with_its_settings_and_from_metrics_alone(self):
        for source in (self.serve("sglang", with_info=True).url, FIXTURES / "sglang/metrics.txt"):
            result = self.inspect(source)
            self.check(result)
            self.assert_has(result["server"], unit="token", held=150_000, usage=0.25, running_requests=12)
            self.assert_has(result["server"], hit_rate=0.25, preemptions=5, waiting_requests=3)

    def test_without_metrics_and_under_the_earlier_path(self):
        server = self.serve("sglang", with_info=True)
        del server.pages["/metrics"]
        server.pages["/get_server_info"] = server.pages.pop("/server_info")
        result = self.inspect(server.url)
        self.check(result)
        self.assert_has(result["server"], capacity=600_000, held=None)

    def test_another_device_is_refused_by_name(self):
        server = self.serve("sglang", with_info=True)
        self.edit(server, "/server_info", '"cuda"', '"npu"')
        self.assert_fails(self.kvatlas("inspect", server.url), 2, "SGLang on npu")


class Requests(ServerTest):
    def test_addresses_as_people_copy_them(self):
        server = self.serve("vllm")
        tails = ("/", "/v1", "/v1/", "/metrics", "/v1/models", "/v1/chat/completions", f"/metrics?token={KEY}")
        for address in [server.url + tail for tail in tails] + [server.url.removeprefix("http://")]:
            result = self.inspect(address)
            self.assertEqual(result["scenario"]["source"], server.url)
            self.assertNotIn(KEY, json.dumps(result))
        server.pages = {"/team/a" + path: page for path, page in server.pages.items()}
        self.assertEqual(self.inspect(f"{server.url}/team/a/v1")["summary"]["num_blocks"], 6001)
        self.assertEqual(self.inspect("--command", f"{server.url}/team/a -tp 2")["plan"]["tensor_parallel"], 2)

    def test_a_page_of_the_hub_is_still_a_model(self):
        self.assertNotIn("server", self.inspect("https://huggingface.co/acme/llama"))

    def test_a_file_that_holds_an_address_asks_no_one(self):
        server = self.serve("vllm")
        self.assert_fails(self.kvatlas("inspect", "-", input=server.url), 2)
        self.assertEqual(server.requests, [])

    def test_a_password_in_the_address_is_refused(self):
        server = self.serve("vllm")
        done = self.kvatlas("inspect", server.url.replace("//", f"//me:{KEY}@"))
        self.assert_fails(done, 2, "password")
        self.assertEqual((KEY in done.stderr, server.requests), (False, []))

    def test_the_key_goes_only_where_it_is_asked_for_and_is_not_kept(self):
        server = self.serve("vllm")
        server.keys = {"/v1/models": KEY}
        self.assert_fails(self.kvatlas("inspect", server.url), 2, "401", "VLLM_API_KEY")
        self.env["VLLM_API_KEY"] = "another-key"
        self.assertIn("401 to the key", caveats(self.inspect(server.url, "--model", "acme/llama")))
        self.env |= {"VLLM_API_KEY": KEY, "SGLANG_API_KEY": "not-for-this-engine"}
        self.edit(server, "/metrics", 'cache_dtype="auto",eff', f'cache_dtype="{KEY}",eff')
        server.requests.clear()
        self.assertNotIn(KEY, json.dumps(self.inspect(server.url)))
        self.assertEqual(
            [(each.path, each.key) for each in server.requests if each.key], [("/v1/models", f"Bearer {KEY}")]
        )

    def test_a_redirect_gets_no_key_and_does_not_leave_the_server(self):
        server, other = self.serve("vllm"), self.serve("vllm")
        self.env["VLLM_API_KEY"] = KEY
        server.keys = {"/metrics": KEY}
        server.pages["/metrics/"] = server.pages["/metrics"]
        server.pages["/metrics"] = (307, {"Location": "/metrics/"}, "")
        self.assertEqual(self.inspect(server.url)["summary"]["num_blocks"], 6001)
        self.assertEqual([each.key for each in server.requests if each.path == "/metrics/"], [None])
        server.pages["/metrics"] = (307, {"Location": other.url + "/metrics"}, "")
        self.assert_fails(self.kvatlas("inspect", server.url), 2, other.url, "not followed")
        self.assertEqual(other.requests, [])
        server.pages["/metrics/"] = server.pages["/metrics"] = (307, {"Location": "/metrics/"}, "")
        self.assert_fails(self.kvatlas("inspect", server.url), 2, "without end")

    def test_no_proxy_is_used_for_this_machine(self):
        server, proxy = self.serve("vllm"), self.serve()
        self.env |= {"http_proxy": proxy.url, "ALL_PROXY": proxy.url, "no_proxy": "", "NO_PROXY": ""}
        self.assertEqual(self.inspect(server.url)["summary"]["num_blocks"], 6001)
        self.assertEqual(proxy.requests, [])

    def test_silence_and_excess(self):
        server = self.serve("vllm")
        server.pages["/metrics"] = "#" * (33 << 20)
        self.assert_fails(self.kvatlas("inspect", server.url), 2, "limit of 32 MiB")
        server.pages["/metrics"] = SILENCE
        self.env["KVATLAS_SERVER_TIMEOUT"] = "0.2"
        self.assert_fails(self.kvatlas("inspect", server.url), 2, server.url, "timed out")
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            self.assert_fails(self.kvatlas("inspect", f"http://127.0.0.1:{closed.getsockname()[1]}"), 2, "no answer")

    def test_a_page_that_fails_costs_only_what_it_tells(self):
        server = self.serve("vllm")
        server.pages |= {"/server_info": (500, {}, ""), "/version": "<html>"}
        result = self.inspect(server.url)
        self.assertEqual(result["summary"]["num_blocks"], 6001)
        self.assertRegex(caveats(result), "name their release.*/server_info answers 500")


if __name__ == "__main__":
    unittest.main()
