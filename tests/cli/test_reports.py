"""What an author chooses about a report, and what a report must never hold."""

import csv
import io
import json
import os
import random
import re
import resource
import shutil
import signal
import subprocess
import unittest
import urllib.parse
import xml.etree.ElementTree as ElementTree
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from program import (
    HAS_GUI,
    PATH_WITH_PROGRAM,
    ROOT,
    SHARED,
    ProgramTest,
    compare,
    golden_config,
    inspect,
    into,
    listed,
    output,
    run,
    sample_config,
)

HAS_PDF = HAS_GUI and shutil.which("pdftotext")
FORMATS = ["txt", "json", "md", "csv", "svg", "html", *(["pdf"] if HAS_PDF else [])]
COLLIDES = "sample:ascend-pr3404"
BUDGET = ["--max-model-len", "4096", "--kv-cache-memory-bytes", "2G"]
UNMODELLED = ["sample:dense", "--worker-cls", "my.Worker"]


def words_of(path):
    if path.suffix != ".pdf":
        return path.read_text()
    text = subprocess.check_output(["pdftotext", "-layout", path, "-"], text=True)
    return text + subprocess.check_output(["pdfinfo", path], text=True)


class Reports(ProgramTest):
    def in_every_format(self, *words, formats=FORMATS):
        output(*words, *into(self.folder / f"r.{suffix}" for suffix in formats))
        return {suffix: words_of(self.folder / f"r.{suffix}") for suffix in formats}


class Choices(Reports):
    def test_a_finding_is_one_page_in_every_format(self):
        for command in (["inspect", COLLIDES], ["transfer", COLLIDES], ["compare", "sample:ascend-pr3007", COLLIDES]):
            with self.subTest(command[0]):
                reports = self.in_every_format(*command, "--finding", "block-collision")
                self.assertEqual(json.loads(reports.pop("json"))["report"], {"finding": "block-collision"})
                for suffix, text in reports.items():
                    self.assertRegex(text, "overwrite|block-collision", suffix)
                    self.assertNotIn("page-padding", text, suffix)
                if HAS_PDF:
                    self.assertRegex(reports["pdf"], r"Pages: +1\n")

    @unittest.skipUnless(HAS_PDF, "needs kvatlas-gui and poppler-utils")
    def test_one_page_holds_even_the_longest_note(self):
        note = "\n".join(f"Line {number} of the note." for number in range(80))
        text = self.in_every_format("compare", COLLIDES, "sample:packed", "--one-page", "--note", note, formats=["pdf"])
        self.assertRegex(text["pdf"], r"(?s)Line 0 of.*Line 79 of.*kvatlas compare.*Pages: +1\n")

    def test_a_rule_that_is_not_there_lists_those_that_are(self):
        for rule in ("no-such-rule", "duplicate-allocation"):
            done = run("inspect", COLLIDES, "--finding", rule, "-o", self.folder / "r.json")
            self.assert_fails(done, 2, rule, "block-collision", "page-padding")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_title_and_a_note_stay_text_in_every_format(self):
        title, note = "=Review of <b>", "--format=json is no option here\n# nor a heading"
        for command in ("inspect", "advise"):
            reports = self.in_every_format(command, "sample:dense", "--title", title, "--note", note)
            for suffix, text in reports.items():
                self.assertRegex(text, "(?s)=Review of.*--format=json is no option here.*nor a heading", suffix)
            self.assertNotIn("of <b>", reports["html"] + reports["svg"] + reports["md"])
            self.assertNotIn("\n# nor", reports["md"])
            rows = list(csv.reader(io.StringIO(reports["csv"])))
            self.assertEqual((len({len(row) for row in rows}), rows[1][-1]), (1, "'" + title))
        self.assert_fails(run("inspect", "sample:dense", "--title", "x" * 201), 2, "--title", 200)

    def test_sections_keep_the_verdict_and_its_warnings(self):
        verdict = inspect(*UNMODELLED)["verdict"]
        formats = [suffix for suffix in FORMATS if suffix not in ("json", "csv")]
        for suffix, text in self.in_every_format(
            "inspect", *UNMODELLED, "--sections", "arithmetic", formats=formats
        ).items():
            for part in (verdict["headline"][:20], "--worker-cls", "Arithmetic: Page"):
                self.assertIn(part, text, suffix)
            self.assertNotIn("Reproduce", text, suffix)
        self.assert_fails(run("inspect", "sample:dense", "--sections", "map,mpa"), 2, "mpa", "strides")
        self.assert_fails(run("inspect", "sample:dense", "--sections", "transfer"), 2, "transfer", "map")

    def test_the_map_can_be_zoomed(self):
        def labels(*words):
            picture = output("inspect", "sample:dense", "--sections", "map", "--format", "svg", *words)
            return {label.text for label in ElementTree.fromstring(picture).findall(".//{*}text")}

        # A buffer has 128 MiB, so only a ruler of the second MiB has a tick within that.
        tick = re.compile(r"1\.(5|25)0* MiB|1,?536 KiB")
        self.assertEqual([any(map(tick.search, labels(*zoom))) for zoom in ([], ["--zoom", "1M-2MiB"])], [False, True])
        for bad in ("4MiB", "2M-1M", "0-4MB", "1TiB-2TiB"):
            self.assert_fails(run("inspect", "sample:dense", "--zoom", bad), 2, "--zoom")


class MarkdownPictures(Reports):
    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}

    def test_every_link_leads_to_a_picture_beside_it(self):
        report = self.folder / "PR (1) é.md"
        output("inspect", COLLIDES, "-o", report)
        links = [urllib.parse.unquote(link) for link in re.findall(r"!\[.*\]\(([^ ()/]*)\)", report.read_text())]
        self.assertGreater(len(links), 2)
        self.assertEqual(sorted([*links, report.name]), sorted(self.files()))
        for link in links:
            self.assertTrue(ElementTree.parse(self.folder / link).getroot().tag.endswith("svg"))

    def test_standard_output_has_none(self):
        for words in ([], ["-o", "/dev/stdout"]):
            self.assertNotIn("![", output("inspect", COLLIDES, "--format", "md", *words, cwd=self.folder))
        self.assertEqual(self.files(), {})

    def test_a_failed_write_leaves_the_old_report_with_its_pictures(self):
        report = self.folder / "r.md"
        output("inspect", COLLIDES, "-o", report)
        largest = max(map(len, self.files().values()))
        output("inspect", "sample:dense", "-o", report)
        before = self.files()

        def fill_the_disk():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest - 1, largest - 1))

        self.assert_fails(run("inspect", COLLIDES, "-o", report, preexec_fn=fill_the_disk), 3, report)
        self.assertEqual(self.files(), before)

    def test_another_file_is_not_taken_for_an_old_picture(self):
        (self.folder / "r.map.svg").write_text("<svg/>")
        self.assert_fails(run("inspect", COLLIDES, "-o", self.folder / "r.md"), 3, "r.map.svg")
        self.assertEqual(self.files(), {"r.map.svg": b"<svg/>"})


class Paths(Reports):
    """The author's files lie in `place`, and are always named by their absolute paths."""

    def lay_out(self, place):
        model, draft = place / "Llama 8B", place / "EAGLE3-Llama-8B"
        for folder in (model, draft):
            folder.mkdir(parents=True, exist_ok=True)
        config = json.loads(sample_config("Llama-3.1-8B").read_text())
        (model / "config.json").write_text(json.dumps(config | {"_name_or_path": str(model)}))
        (draft / "config.json").write_text(json.dumps(golden_config(draft.name, "drafts.json")))
        speculation = json.dumps({"method": "eagle3", "model": str(draft), "num_speculative_tokens": 2})
        request = {"timestamp": 0, "input_length": 600, "output_length": 3, "hash_ids": [1, 2]}
        (place / "trace.jsonl").write_text(3 * (json.dumps(request) + "\n"))
        log = (ROOT / "samples/sources/start-up.log").read_text()
        (place / "run.log").write_text(log.replace("meta-llama/Llama-3.1-8B-Instruct", str(model)))
        (place / "serve.sh").write_text(f"vllm serve '{model}' --speculative-config '{speculation}' -tp 2\n")
        shutil.copy(ROOT / "samples/recordings/snapshot.pickle", place)
        capture = json.loads((ROOT / "samples/recordings/capture.json").read_text())
        for rank in capture["results"]:
            rank["launch"]["model"] = str(place / "Qwen")
        (place / "capture.json").write_text(json.dumps(capture))
        eagle = ["--speculative-algorithm=EAGLE3", "--speculative-draft-model-path", draft]
        missing = speculation.replace("EAGLE3-Llama-8B", "gone")
        offload = json.dumps(
            {"kv_connector": "MyConnector", "kv_role": "kv_both", "kv_connector_extra_config": {"path": str(place)}}
        )
        output("export-layout", model, *BUDGET, "-o", place / "proposal.json")
        return [
            ["inspect", place / "proposal.json"],
            ["compare", model, place / "proposal.json", *BUDGET],
            ["compare", place / "run.log", place / "serve.sh", model],
            ["inspect", model, *BUDGET, "--speculative-config", speculation],
            ["inspect", model / "config.json", *BUDGET, f"--speculative-config={missing}"],
            ["inspect", model, *BUDGET, "--kv-transfer-config", offload],
            ["inspect", model, "--engine=sglang", *eagle],
            ["inspect", place / "run.log"],
            ["inspect", place / "serve.sh"],
            ["inspect", place / "capture.json"],
            ["inspect", place / "snapshot.pickle", "--model", model],
            ["advise", model, *BUDGET, "--speculative-config", speculation],
            ["transfer", model, *BUDGET, "--decode-tp", "2"],
            ["replay", model, *BUDGET, "--trace", place / "trace.jsonl", "--no-curve"],
            ["compare", model, *BUDGET, "--after", f"--speculative-config '{speculation}'"],
        ]

    def settings(self):
        """The files' folder, the working folder, the home folder, and whether a relative path joins them."""
        top = self.folder
        return [
            (top / "alice/work/models", top / "alice/work", top / "alice", True),
            (top / "data/my models", top / "data/runs/today", top / "nobody", True),
            (top / "alice/my models", top / "scratch", top / "alice", True),
            (top / "data/models", Path("/"), top / "nobody", False),
        ]

    def test_no_report_holds_one_and_its_command_still_works(self):
        draw = random.Random(19)
        for number, (place, here, home, is_near) in enumerate(self.settings()):
            here.mkdir(parents=True, exist_ok=True)
            commands = self.lay_out(place)
            # Each command is tried in two of the settings, and in one of those in every format.
            for index, words in enumerate(commands):
                if (index + number) % 2:
                    continue
                formats = FORMATS if number < 2 else ["txt", "json", draw.choice(FORMATS[2:])]
                with self.subTest(here=here, words=words):
                    self.check(words, formats, {"cwd": here, "env": {"HOME": str(home)}}, place, is_near)

    def check(self, words, formats, where, place, is_near):
        out = self.folder / "out"
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        mine = ["--title", f"On {place}", "--note", f"See {place}/run.log, and {place}."]
        output(*words, *mine, *into(out / f"r.{suffix}" for suffix in formats), **where)
        # Lines break at the spaces in the folder's name, so its words are sought.
        marks = [self.folder.name.split()[-1], f"{self.folder.parent}/kv", "alice"]
        for report in out.iterdir():
            text = words_of(report)
            self.assertEqual([line[:300] for line in text.splitlines() if any(mark in line for mark in marks)], [])

        saved = json.loads((out / "r.json").read_text())
        if words[0] == "compare":
            output("compare", out / "r.json", cwd=out)
            saved = saved["after"]
        else:
            self.assertEqual(inspect(out / "r.json", cwd=out)["summary"], saved["summary"])
        printed = (out / "r.txt").read_text().split("\nReproduce\n")[1]
        self.assertEqual("give the path on your machine" in printed, not is_near)
        if is_near and words[0] != "compare":
            command = re.sub(r"^#.*\n", "", printed, flags=re.MULTILINE).strip() + " --format json"
            environment = where["env"] | {"PATH": PATH_WITH_PROGRAM, "HF_HUB_OFFLINE": "1"}
            again = subprocess.check_output(["sh", "-c", command], cwd=where["cwd"], env=environment)
            self.assertEqual(json.loads(again)["summary"], saved["summary"])

    def test_two_far_files_of_one_name_stay_apart(self):
        for side in ("main", "branch"):
            (self.folder / side).mkdir()
            shutil.copy(sample_config("Llama-3.1-8B"), self.folder / side / "model.json")
        sides = [self.folder / side / "model.json" for side in ("main", "branch")]
        saved = compare(*sides, cwd="/", env={"HOME": "/nowhere"})
        self.assertEqual(len({saved[side]["scenario"]["source"] for side in ("before", "after")}), 2)

    def test_what_only_looks_like_one_is_left_alone(self):
        note = "K/V at 3 GB/s: GET /metrics or /v1/models of http://localhost:8000/a/b, a / b, /dev/shm"
        self.assertEqual(inspect("sample:dense", "--note", note)["report"]["note"], note)


class Length(Reports):
    def check_lines(self, commands):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for words, done in zip(commands, pool.map(lambda words: run(*words), commands), strict=True):
                with self.subTest(words):
                    self.assertIn(done.returncode, (0, 2), done.stderr)
                    self.assertLessEqual(done.stdout.count("\n"), 45)

    def test_every_sample_fits_45_lines(self):
        samples = [f"sample:{name}" for name in listed("samples")]
        commands = [[command, sample] for sample in samples for command in ("inspect", "transfer")]
        commands += [["compare", *pair] for pair in zip(samples[::2], samples[1::2], strict=False)]
        commands += [["advise", sample] for sample in ("sample:mla", COLLIDES)] + [["replay", "sample:never-hits"]]
        self.check_lines(commands)

    @unittest.skipUnless((SHARED / "configs").is_dir(), "needs the shared configs")
    def test_every_published_config_fits_45_lines(self):
        self.check_lines([["inspect", config] for config in sorted((SHARED / "configs").iterdir())])

    def test_the_cut_hides_no_warning_and_explain_adds_the_arithmetic(self):
        words = [COLLIDES, *UNMODELLED[1:], "--note", "\n".join(["Room is short."] * 40)]
        result = inspect(*words)
        text = " ".join(output("inspect", *words).split())
        self.assertTrue(result["verdict"]["caveats"])
        for caveat in result["verdict"]["caveats"]:
            self.assertIn(caveat, text)
        self.assertIn("[block-collision]", text)
        # 4 GiB over pages of 320 KiB in 12 tensors.
        working = "4,294,967,296 B / 327,680 B"
        self.assertNotIn(working, text)
        self.assertIn(working, output("inspect", COLLIDES, "--explain"))


if __name__ == "__main__":
    unittest.main()
