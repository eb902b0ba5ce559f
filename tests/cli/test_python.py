"""`import kvatlas`, from the checkout and against the built program. tests/packaging/test_wheel.py installs it."""

import html.parser
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import textwrap
import unittest
from unittest import mock

from package import MANUAL, kvatlas
from program import PATH_WITH_PROGRAM, ROOT, ProgramTest, inspect, run, sample_config

LLAMA = "sample:Llama-3.1-8B"
CONFIG = json.loads(sample_config("Llama-3.1-8B").read_text())
SMALL = "--kv-cache-memory-bytes 4G --block-size 16 --max-model-len 4K"
BLOCKS = 4 * 2**30 // (32 * 2 * 8 * 128 * 2 * 16)  # Layers, K and V, heads, their size, bytes, tokens.


class Arguments(ProgramTest):
    def test_it_gives_the_programs_json(self):
        result = kvatlas.inspect(LLAMA, SMALL)
        self.assertEqual(result, inspect(LLAMA, *SMALL.split()))
        self.assertEqual((result.summary.num_blocks, result.views[0].dtype), (BLOCKS, "bfloat16"))
        self.assertEqual(pickle.loads(pickle.dumps(result)).summary.num_blocks, BLOCKS)
        self.assertRaisesRegex(AttributeError, "'blocks' among .*num_blocks", lambda: result.summary.blocks)

    def test_every_kind_of_source(self):
        (self.folder / "config.json").write_text(json.dumps(CONFIG))
        with mock.patch.dict(os.environ, HOME=str(self.folder)):
            for source in (self.folder, str(self.folder / "config.json"), "~", CONFIG, kvatlas.inspect(LLAMA)):
                with self.subTest(type(source)):
                    self.assertEqual(kvatlas.inspect(source, SMALL).summary.num_blocks, BLOCKS)
        pasted = kvatlas.inspect(command=f"vllm serve acme/llama {SMALL}", model=self.folder)
        self.assertEqual(pasted.summary.num_blocks, BLOCKS)

    def test_every_way_to_give_a_flag(self):
        for flags, options in [
            (f"""{SMALL} \\\n --hf-overrides '{{"num_hidden_layers": 16}}'""", {}),
            ([*SMALL.split(), "-tp", 2], {}),
            (SMALL, {"kv_cache_dtype": "fp8", "rank": None, "verify": False}),
            (SMALL, {"hf_overrides": {"num_hidden_layers": 16}}),
        ]:
            with self.subTest(flags=flags, options=options):
                self.assertEqual(kvatlas.inspect(LLAMA, flags, **options).summary.num_blocks, 2 * BLOCKS)
        typed = kvatlas.inspect(LLAMA, enforce_eager=True, enable_prefix_caching=False).scenario.flags
        self.assertEqual(typed, ["--enforce-eager", "--no-enable-prefix-caching"])

    def test_variables_are_inherited_added_and_taken_away(self):
        name = "VLLM_KV_CACHE_LAYOUT"
        with mock.patch.dict(os.environ, {name: "HND"}):
            seen = [kvatlas.inspect(LLAMA, env=env).scenario.env for env in (None, {name: "NHD"}, {name: None})]
        self.assertEqual(seen, [{name: "HND"}, {name: "NHD"}, {}])

    def test_bad_input_raises_with_the_programs_message(self):
        for words in (["./missing"], [LLAMA, "--acelerator", "h200"], [LLAMA, "-tp", "two"]):
            with self.subTest(words), self.assertRaises(kvatlas.InputError) as raised:
                kvatlas.inspect(words[0], words[1:])
            self.assertEqual(f"kvatlas: {raised.exception}\n", run("inspect", *words).stderr)
        for flags, options in [("'open", {}), ("--help", {}), ("", {"device_gib": [1, 2]})]:
            self.assertRaises(kvatlas.InputError, kvatlas.inspect, LLAMA, flags, **options)

    def test_a_refusal_is_a_result_and_a_failed_gate_raises(self):
        self.assertEqual([error.rule for error in kvatlas.inspect(LLAMA, "-tp 3").errors], ["does-not-start"])
        fit = (BLOCKS - 1) // (4096 // 16)
        kvatlas.inspect(LLAMA, SMALL, min_requests=fit)
        with self.assertRaisesRegex(kvatlas.GateFailed, f"--min-requests {fit + 1}") as raised:
            kvatlas.inspect(LLAMA, SMALL, min_requests=fit + 1)
        self.assertEqual(raised.exception.result.summary.requests_that_fit, fit)

    def test_other_failures_are_not_bad_input(self):
        result = kvatlas.inspect(LLAMA)
        with self.assertRaisesRegex(kvatlas.Error, "missing") as raised:
            result.save(self.folder / "missing/report.html")
        self.assertIs(type(raised.exception), kvatlas.Error)
        with mock.patch.dict(os.environ, KVATLAS_PROGRAM=str(self.folder / "gone")):
            self.assertRaisesRegex(kvatlas.Error, "cannot run .*gone", kvatlas.inspect, LLAMA)


class Commands(ProgramTest):
    def test_every_way_to_compare(self):
        first, fp8 = kvatlas.inspect(LLAMA, SMALL), "--kv-cache-dtype fp8"
        for comparison in (
            kvatlas.compare(LLAMA, SMALL, after=fp8),
            kvatlas.compare(LLAMA, flags=SMALL, before="-tp 1", after=["-tp", 2]),
            kvatlas.compare(first, kvatlas.inspect(first, fp8)),
            kvatlas.compare(CONFIG, CONFIG | {"num_key_value_heads": 4}, SMALL),
        ):
            sides = comparison.before, comparison.after
            self.assertEqual([side.summary.num_blocks for side in sides], [BLOCKS, 2 * BLOCKS])

    def test_a_sweep_has_a_flat_row_for_each_combination(self):
        rows = kvatlas.sweep(LLAMA, ["h100", "h200"], [f"{SMALL} -tp {tp}" for tp in (1, 2, 3)], engines="vllm-0.35.0")
        self.assertEqual([row["num_blocks"] for row in rows], [BLOCKS, 2 * BLOCKS, None] * 2)
        self.assertEqual([row["accelerator"] for row in rows], ["h100"] * 3 + ["h200"] * 3)
        self.assertEqual({(row["model"], row["engine"]) for row in rows}, {(LLAMA, "vllm-0.35.0")})
        self.assertEqual([(row["starts"], row["errors"]) for row in rows[:3]], [(True, 0), (True, 0), (False, 1)])
        self.assertFalse([value for row in rows for value in row.values() if isinstance(value, (dict, list))])
        self.assertRaisesRegex(
            kvatlas.InputError, f"^{LLAMA} h1: --accelerator", kvatlas.sweep, [LLAMA], ["h100", "h1"]
        )

    def test_reports_are_those_of_the_commands(self):
        for command, flags in [
            ("inspect", ""),
            ("compare", "--after=--kv-cache-dtype=fp8"),
            ("advise", "--target-requests 20"),
            ("advise", "--workload chat --conversations 3"),
            ("replay", "--conversations 3"),
        ]:
            with self.subTest(command, flags=flags):
                result = getattr(kvatlas, command)(LLAMA, flags=flags)
                self.assertEqual(str(result), run(command, LLAMA, *flags.split()).stdout)
                result.save(self.folder / "report.html")
                expected = run(command, LLAMA, *flags.split(), "--format", "html").stdout
                self.assertEqual((self.folder / "report.html").read_text(), expected)

    def test_a_report_takes_options(self):
        expected = run("inspect", "sample:ascend-pr3404", "--finding", "block-collision", "--format", "md").stdout
        result = kvatlas.inspect("sample:ascend-pr3404")
        self.assertEqual(result.report("md", finding="block-collision", explain=False), expected)

    def test_a_notebook_gets_one_sandboxed_frame(self):
        tags, parser = [], html.parser.HTMLParser()
        parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
        parser.feed(kvatlas.inspect("sample:ascend-pr3404")._repr_html_())
        ((tag, attributes),) = tags
        self.assertEqual((tag, attributes["sandbox"]), ("iframe", "allow-scripts"))
        self.assertRegex(attributes["srcdoc"], '(?s)<base href="about:srcdoc">.*<svg.*</html>')

    def test_the_annotations_name_keys_of_the_schema_with_their_types(self):
        schema = json.loads(run("schema").stdout)["$defs"]
        kinds = {"boolean": "bool", "integer": "int", "number": "float", "string": "str", "null": "None"}
        for name in ("Verdict", "Summary", "Finding", "Group", "Buffer", "View", "Suggestion", "Replay", "Result"):
            described = schema[name.lower()]["properties"]
            for key, annotation in getattr(kvatlas._results, name).__annotations__.items():
                with self.subTest(name, key=key):
                    rule = described[key]
                    rule = schema[rule["$ref"].rpartition("/")[2]] if "$ref" in rule else rule
                    if "enum" in rule:
                        self.assertEqual(set(re.findall(r'["\'](\w+)', annotation)), set(rule["enum"]) - {None})
                    elif (types := {rule["type"]} if isinstance(rule["type"], str) else {*rule["type"]}) <= {*kinds}:
                        self.assertEqual(set(annotation.split(" | ")), {kinds[each] for each in types})
        self.assertEqual(set(kvatlas._results.Summary.__annotations__), set(schema["summary"]["properties"]))


class Manual(ProgramTest):
    def setUp(self):
        super().setUp()
        for model in ROOT.glob("samples/models/*.json"):
            (self.folder / model.stem).mkdir()
            shutil.copy(model, self.folder / model.stem / "config.json")

    def test_the_examples_run(self):
        blocks = re.findall(r"^```python\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
        code = "\n".join(block for block in blocks if "torch" not in block) + "assert len(rows) == 18"
        done = subprocess.run([sys.executable, "-c", code], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_the_ci_job_passes_and_names_every_model_that_fails(self):
        script = textwrap.dedent(re.search(r"- run: \|\n(.*?)```", MANUAL, re.DOTALL)[1])
        env = {"PATH": PATH_WITH_PROGRAM, "GITHUB_STEP_SUMMARY": "summary.md"}
        for job, failures in (script, 0), (script.replace("--accelerator h", "--device-gib 8 --accelerator h"), 2):
            done = subprocess.run(["bash", "-ec", job], cwd=self.folder, env=env, capture_output=True, text=True)
            self.assertEqual(
                (done.returncode, done.stdout.count("::error::")), (min(failures, 1), failures), done.stderr
            )


if __name__ == "__main__":
    unittest.main()
