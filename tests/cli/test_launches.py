"""Launch commands in every form, and the files that are picked by mistake."""

import functools
import gzip
import json
import re
import shutil
import struct
import unittest

from program import ROOT, ProgramTest, caveats, compare, inspect, json_of, output, run, sample_config, transfer

LLAMA = sample_config("Llama-3.1-8B")
CLEAN = ["-tp", "2", "--max-model-len", "8192", "--kv-cache-memory-bytes", "4G"]
SGLANG_CLEAN = ["--engine", "sglang", "--tp-size", "2", "--context-length", "8192"]


def launches_in(name):
    text = (ROOT / "tests/source" / name).read_text()
    return re.findall(r"^=== (.*?) \|(.*?)\n(.*?)(?=^===|\Z)", text, re.MULTILINE | re.DOTALL)


LAUNCHES = launches_in("launches.txt")


def layout(result):
    return result["plan"]["engine"], result["summary"], result["groups"], result["buffers"], result["views"]


@functools.cache
def clean_layout(*flags):
    return layout(inspect(LLAMA, *flags))


class Launches(ProgramTest):
    def setUp(self):
        super().setUp()
        cached = self.folder / "hub/models--acme--llama"
        for folder in (cached / "snapshots/0123abc", self.folder / "local/llama"):
            folder.mkdir(parents=True)
            shutil.copy(LLAMA, folder / "config.json")
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text("0123abc")
        (self.folder / "serve.yaml").write_text("model: acme/llama\ntensor-parallel-size: 4\nmax_model_len: 8192\n")
        (self.folder / "site.env").write_text("TP=2\nLENGTH=512  # short\nexport VLLM_KV_CACHE_LAYOUT='HND'\n")
        (self.folder / "start.sh").write_text('#!/bin/sh\nexec vllm serve acme/llama -tp 2 "$@"\n')
        self.here = {"env": {"HF_HOME": str(self.folder)}, "cwd": self.folder}

    def test_each_gives_the_result_of_its_clean_flags_or_names_the_cause(self):
        self.assertGreater(len(LAUNCHES), 40)
        self.check(LAUNCHES, CLEAN)

    def test_so_does_each_of_sglang(self):
        flags = "model-path: acme/llama\ntp-size: 4\ncontext-length: 8192\ndisable-radix-cache: true\n"
        (self.folder / "sglang.yaml").write_text(flags)
        launches = launches_in("sglang_launches.txt")
        self.assertGreater(len(launches), 20)
        self.check(launches, SGLANG_CLEAN)

    def test_so_does_each_script_and_deployment(self):
        for name in ("script_launches.txt", "deployment_launches.txt"):
            launches = launches_in(name)
            self.assertGreater(len(launches), 20)
            self.check(launches, CLEAN[:4])

    def test_compose_takes_the_shell_then_dot_env_then_the_default(self):
        project = self.folder / "project"
        project.mkdir()
        service = "services:\n  llm:\n    image: vllm/vllm-openai\n    command: acme/llama -tp ${RANKS:-1}\n"
        (project / "compose.yaml").write_text(service)

        def ranks(**env):
            here = self.here | {"env": self.here["env"] | env}
            return inspect("project/compose.yaml", **here)["plan"]["tensor_parallel"]

        self.assertEqual(ranks(), 1)
        (project / ".env").write_bytes('\ufeff# Ranks\r\nTWO="2"\r\nRANKS=${TWO} # cards\r\n'.encode())
        self.assertEqual((ranks(), ranks(RANKS="4")), (2, 4))
        (project / "compose.override.yaml").write_text("services: {llm: {command: acme/llama -tp 8}}")
        self.assertEqual(ranks(), 8)

    def test_only_a_command_outside_a_container_gets_the_shells_variables(self):
        variable = {"VLLM_KV_CACHE_LAYOUT": "HND"}
        for command, expected in (
            ("vllm serve acme/llama", variable),
            ("docker run vllm/vllm-openai acme/llama", {}),
            ("docker run -e VLLM_KV_CACHE_LAYOUT vllm/vllm-openai acme/llama", variable),
            ("kind: Pod\ncontainers: [{image: vllm/vllm-openai, args: [acme/llama]}]", {}),
        ):
            result = inspect("--command", command, cwd=self.folder, env=self.here["env"] | variable)
            self.assertEqual(result["scenario"]["env"], expected, command)

    def test_a_launch_is_chosen_by_name_number_or_role(self):
        text = "kind: LLMInferenceService\nspec:\n  model: {uri: 'hf://acme/llama'}\n  parallelism: {tensor: 4}\n"
        text += "  prefill: {parallelism: {tensor: 2}}\n"
        first = inspect("-", input=text, **self.here)
        self.assertEqual(first["plan"]["tensor_parallel"], 4)
        self.assertIn("--launch picks among decode, prefill", caveats(first))
        for name in ("prefill", 2):
            self.assertEqual(inspect("-", "--launch", name, input=text, **self.here)["plan"]["tensor_parallel"], 2)
        self.assert_fails(run("inspect", "-", "--launch", "embed", input=text, **self.here), 2, "embed", "prefill")
        self.assert_fails(run("inspect", LLAMA, "--launch", "1"), 2, "--launch")

        moved = transfer("-", input=text, **self.here)
        self.assertEqual((moved["plan"]["tensor_parallel"], moved["scenario"]["decode_tp"]), (2, 4))
        compared = compare("-", "--launch", "decode", "--launch", "prefill", input=text, **self.here)
        self.assertEqual([compared[side]["plan"]["tensor_parallel"] for side in ("before", "after")], [4, 2])

    def test_too_few_cards_do_not_start_unless_other_nodes_may_have_more(self):
        command = ["--command", "docker run --gpus device=3 vllm/vllm-openai acme/llama"]
        self.assertTrue(inspect(*command, **self.here)["summary"]["starts"])
        refused = inspect(*command, "-tp", 2, **self.here)
        self.assertEqual((refused["summary"]["refusal"], refused["scenario"]["cards"]), ("too_few_cards", 1))
        self.assertIn("Does not start: the ranks need 2 cards", run("inspect", *command, "-tp", 2, **self.here).stdout)
        advised = json_of("advise", *command, "-tp", 2, **self.here)
        self.assertEqual(advised["advice"][0]["cards"], 1)
        self.assertTrue(inspect(*command, "-tp", 2, "--cards", 2, **self.here)["summary"]["starts"])
        (self.folder / "ray.yaml").write_text("distributed-executor-backend: ray\n")
        command[1] += " -tp 2 --config ray.yaml"
        self.assertTrue(inspect(*command, **self.here)["summary"]["starts"])

    def test_what_stops_a_reading_can_be_given_beside_it(self):
        for text, words in (
            ('A=""; [ -n "$X" ] && A="-tp 4"; vllm serve acme/llama $A', ["-tp", 2]),
            ('A=(-tp 2); [ "$X" ] && A+=(-pp 2); vllm serve acme/llama "${A[@]}"', ["--assume", "A="]),
            (". /opt/site.sh; vllm serve acme/llama -tp=$TP", ["--assume", "TP=2"]),
            ('LLM("acme/llama", tensor_parallel_size=count())', ["--tensor-parallel-size", 2]),
            ("vllm serve acme/llama $EXTRA_ARGS", ["--assume", "EXTRA_ARGS=-tp 2"]),
            ("vllm serve acme/llama -tp 2 $EXTRA_ARGS", ["--assume", "EXTRA_ARGS="]),
            (". /opt/site.sh; vllm serve acme/llama -tp=${TP:-2}", ["--assume", "site.sh="]),
            (". /opt/site.sh; vllm serve acme/llama -tp 2 ${FP8:+--kv-cache-dtype fp8}", ["--assume", "FP8="]),
            (
                "services: {llm: {image: vllm/vllm-openai, env_file: .env, command: 'acme/llama -tp ${RANKS:-2}'}}\n",
                ["--assume", ".env="],
            ),
            (
                "kind: LLMInferenceService\nspec: {model: {uri: 'hf://acme/llama'}, baseRefs: [{name: big-gpus}]}",
                ["--assume", "big-gpus=", "-tp", 2],
            ),
            ("docker run example/vllm-cpu acme/llama -tp 2", ["--accelerator", "h100"]),
        ):
            self.assertEqual(run("inspect", "--command", text, **self.here).returncode, 2)
            self.assertEqual(inspect("--command", text, *words, **self.here)["plan"]["tensor_parallel"], 2)

    def test_a_missing_list_of_variables_stops_only_where_one_would_change_the_answer(self):
        pod = "kind: Pod\ncontainers: [{{image: {}, envFrom: [{{configMapRef: {{name: tuning}}}}], args: [{}]}}]"
        latent = "sample:DeepSeek-V3"
        for text, name in (
            (pod.format("vllm/vllm-openai", "{}"), "tuning"),
            ("docker run --env-file gone.env vllm/vllm-openai {}", "gone.env"),
            ("docker run $RUN_OPTIONS vllm/vllm-openai {}", "RUN_OPTIONS"),
            ("services:\n  llm:\n    image: vllm/vllm-openai\n    env_file: gone.env\n    command: {}", "gone.env"),
            ("source gone.env\nvllm serve {}", "gone.env"),
            ("source gone.env\ndocker run -e VLLM_MLA_DISABLE vllm/vllm-openai {}", "gone.env"),
        ):

            def command(words, text=text):
                return ["--command", text.replace("{}", words.replace(" ", ", ") if "args" in text else words)]

            with self.subTest(text):
                self.assertIn(name, caveats(inspect(*command("acme/llama"), **self.here)))
                for words, variable in (
                    (latent, "VLLM_MLA_DISABLE"),
                    ("acme/llama --max-model-len 200000", "VLLM_ALLOW_LONG_MAX_MODEL_LEN"),
                    ("acme/llama -pp 2", "VLLM_PP_LAYER_PARTITION"),
                ):
                    self.assert_fails(run("inspect", *command(words), **self.here), 2, variable, f"--assume {name}=")
                    assumed = inspect(*command(words), "--assume", f"{name}=", **self.here)
                    self.assertNotIn(name, caveats(assumed))
                inspect(*command(latent), "VLLM_MLA_DISABLE=0", **self.here)
                self.assert_fails(run("inspect", *command(latent), "--assume", f"{name}=A", **self.here), 2, "nothing")
        apart = inspect("--command", f"source gone.env\ndocker run vllm/vllm-openai {latent}", **self.here)
        self.assertEqual(apart["verdict"]["caveats"], [])

    def test_what_may_be_missing_is_a_caveat(self):
        for text, named in (
            ("vllm serve acme/llama \\ \n -tp 2", "would drop -tp"),
            ("vllm serve acme/llama --served-model-name chat $@", "$@"),
            ("docker run --env-file gone.env vllm/vllm-openai acme/llama", "gone.env"),
            ("VLLM_MLA_DISABLE=1\nvllm serve acme/llama", "VLLM_MLA_DISABLE is set but not exported"),
            (". /opt/site.sh; vllm serve acme/llama", "site.sh"),
            ("# vllm serve acme/llama", "root shell's prompt"),
            ("nodeSelector: {nvidia.com/gpu.product: Tesla-P40}\nargs: [--model, acme/llama]", "Tesla-P40"),
        ):
            self.assertIn(named, caveats(inspect("--command", text, **self.here)))

    def test_a_source_names_the_engine_for_the_flags_beside_it(self):
        expected = clean_layout(*SGLANG_CLEAN)
        output("inspect", LLAMA, "--engine", "sglang", "-o", self.folder / "saved.json")
        (self.folder / "both.md").write_text("vllm serve acme/llama\nsglang serve acme/llama\n")
        for words in (
            ["--command", "sglang serve acme/llama"],
            ["saved.json"],
            ["both.md", "--engine", "sglang"],
            ["python3", "-m", "sglang.launch_server", "--model-path", "acme/llama"],
            ["--model-path", "acme/llama", "--engine", "sglang"],
        ):
            with self.subTest(words):
                self.assertEqual(
                    layout(inspect(*words, "--tp", "2", "--context-length", "8192", **self.here)), expected
                )

    def check(self, launches, clean):
        for name, outcome, text in launches:
            with self.subTest(name):
                done = run("inspect", "-", "--format", "json", input=text, **self.here)
                self.assertNotIn("SECRET", done.stdout + done.stderr)
                if "error:" in outcome:
                    self.assert_fails(done, 2, *outcome.split()[1:])
                    continue
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertEqual(layout(json.loads(done.stdout)), clean_layout(*clean, *outcome.split()))
        self.assertFalse((self.folder / "ran").exists())

    def test_an_option_a_file_and_a_windows_file_agree(self):
        text = LAUNCHES[1][2]
        expected = clean_layout(*CLEAN)
        self.assertEqual(layout(inspect("--command", text, **self.here)), expected)
        self.assertEqual(
            layout(inspect("--command", text.replace("vllm", "\x1b[1;32mvllm\x1b[0m"), **self.here)), expected
        )
        for encoding, newline in (("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")):
            (self.folder / "start").write_bytes(text.replace("\n", newline).encode(encoding))
            self.assertEqual(layout(inspect("start", **self.here)), expected)

    def test_a_file_that_a_command_names_may_be_from_windows_too(self):
        for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
            (self.folder / "serve.yaml").write_bytes("\ufefftensor-parallel-size: 2\r\n".encode(encoding))
            result = inspect("--command", "vllm serve acme/llama --config serve.yaml", **self.here)
            self.assertEqual(result["plan"]["tensor_parallel"], 2)

    def test_a_token_in_a_pages_address_is_not_saved(self):
        result = inspect("https://huggingface.co/acme/llama?token=SECRET", **self.here)
        self.assertNotIn("SECRET", json.dumps(result))

    def test_words_beside_a_command_complete_and_overrule_it(self):
        command = "vllm serve /elsewhere/llama -tp $TP --max-model-len 4096 --kv-cache-memory-bytes 4G"
        result = inspect("--command", command, "--model", LLAMA, *CLEAN[:4])
        self.assertEqual(layout(result), clean_layout(*CLEAN))
        self.assertEqual(result["scenario"]["flags"], CLEAN[4:] + CLEAN[:4])

    def test_a_stray_secret_is_not_repeated(self):
        self.assert_fails(run("inspect", LLAMA, "HF_TOKEN=SECRET"), 2, '"HF_TOKEN=hidden" belongs to no flag')

    def test_every_command_takes_one(self):
        command = ["--command", LAUNCHES[0][2]]
        for words in (["advise"], ["transfer"], ["compare", "sample:dense"], ["compare", *command]):
            output(*words, *command, **self.here)
        self.assert_fails(run("inspect", "sample:dense", *command, **self.here), 2, "--command")
        self.assert_fails(run("inspect", LLAMA, "--model", LLAMA), 2, "--model")

    def test_a_config_file_is_read_as_the_release_reads_it(self):
        self.assertEqual(inspect("--config", "serve.yaml", **self.here)["plan"]["tensor_parallel"], 4)
        self.assertEqual(inspect(LLAMA, "--config=serve.yaml", **self.here)["plan"]["tensor_parallel"], 1)
        (self.folder / "off.yaml").write_text("enable-prefix-caching: false\n")
        for engine, flags in (("vllm-0.10.2", []), ("vllm-0.35.0", ["--no-enable-prefix-caching"])):
            result = inspect(LLAMA, "--config", "off.yaml", "--engine", engine, **self.here)
            self.assertEqual(result["scenario"]["flags"], flags)

    def test_a_flag_given_again_replaces_the_first(self):
        flags = inspect("sample:hybrid", "--tensor-parallel-size", 2)["scenario"]["flags"]
        self.assertEqual(flags, ["--max-model-len", "32768", *CLEAN[4:], "--tensor-parallel-size", "2"])

    def test_the_wrong_file_is_named_for_what_it_is(self):
        header = b'{"w":{"dtype":"F16","shape":[1],"data_offsets":[0,2]}}'
        for content, named in [
            (b'{"tokenizer_class": "LlamaTokenizer", "model_max_length": 8192}', "tokenizer's config"),
            (b'{"do_sample": true, "eos_token_id": [1, 2]}', "generation config"),
            (b'{"metadata": {"total_size": 2}, "weight_map": {}}', "index"),
            (b'{"peft_type": "LORA", "r": 8}', "LoRA"),
            (b'{"error": "Access to model is restricted."}', "error reply"),
            (b"\n<!DOCTYPE html><html>vllm serve acme/llama</html>", "web page"),
            (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "Git LFS"),
            (struct.pack("<Q", len(header)) + header + b"\0\0", "safetensors"),
            (b"GGUF\3\0\0\0", "GGUF"),
            (b"PK\3\4\0\0", "zip"),
            (gzip.compress(b"INFO"), "gzip"),
            (b"\1\2\0\0\0\0\3", "binary"),
            ('{"model_type": "llama"}'.encode("utf-16-le"), "UTF-16 without a byte-order mark"),
            (b" \n", "empty"),
        ]:
            for name in ("file", "local/config.json"):
                with self.subTest(named, name=name):
                    (self.folder / name).write_bytes(content)
                    self.assert_fails(run("inspect", name.removesuffix("/config.json"), **self.here), 2, named)


if __name__ == "__main__":
    unittest.main()
