"""Runs every kvatlas command that the README and the manual show, follows their links and checks their tables."""

import json
import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from program import HAS_GUI, PROGRAM, ROOT, ProgramTest, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), ROOT / "CHANGELOG.md"]
# These need a server, a cluster, the network, a GPU or a display.
NEEDS_MORE = re.compile(r"\b(docker|kubectl|curl|ssh|vllm serve \S+$|cuda|kvatlas open)\b|# needs ")


def commands_in(page):
    """Each with the lines that the page says it prints."""
    for kind, block in re.findall(r"^```(sh|console)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        lines = block.replace("\\\n", " ").splitlines()
        if kind == "console":
            yield lines[0].removeprefix("$ "), lines[1:]
            continue
        for line in lines:
            if re.search(r"(^|\| |=\S* )kvatlas ", line) and not NEEDS_MORE.search(line):
                yield line.replace("/tmp/kv", "capture"), []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(ProgramTest):
    def lay_out_a_readers_files(self):
        for model in ROOT.glob("samples/models/*.json"):
            (self.folder / model.stem).mkdir()
            shutil.copy(model, self.folder / model.stem / "config.json")
        draft = self.folder / "EAGLE3-Llama-8B"
        draft.mkdir()
        drafts = json.loads((ROOT / "tests/goldens/drafts.json").read_text())
        (draft / "config.json").write_text(json.dumps(drafts[draft.name]))
        (self.folder / "samples").symlink_to(ROOT / "samples")
        shutil.copy(ROOT / "samples/recordings/snapshot.pickle", self.folder / "memory.pickle")
        (self.folder / "capture").mkdir()
        shutil.copy(ROOT / "samples/recordings/capture.json", self.folder / "capture/rank-0.json")
        for name in ("saved.json", "main.json", "branch.json"):
            run("inspect", "sample:dense", "-o", self.folder / name)

    def test_every_command_runs(self):
        self.lay_out_a_readers_files()
        environment = {"PATH": f"{Path(PROGRAM).parent}:{os.environ['PATH']}", "HF_HUB_OFFLINE": "1"}
        commands = [(page.name, *command) for page in PAGES for command in commands_in(page)]
        self.assertGreater(len(commands), 20)
        for page, command, shown in commands:
            with self.subTest(page, command=command):
                if not HAS_GUI and re.search(r"\.(png|pdf)", command):
                    self.skipTest("built without Qt")
                done = subprocess.run(["bash", "-c", command], cwd=self.folder, env=environment, capture_output=True)
                self.assertEqual(done.returncode, int("# exits with 1" in command), done.stderr.decode())
                for line in shown:
                    self.assertIn(" ".join(line.split()), " ".join((done.stdout + done.stderr).decode().split()))

    def test_every_link_leads_somewhere(self):
        for page in PAGES:
            for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page.name, link=f"{name}#{anchor}"):
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))

    def test_the_readme_lists_every_page(self):
        readme = PAGES[0].read_text()
        self.assertEqual([page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)}" not in readme], [])

    def test_every_picture_is_shown(self):
        text = "".join(page.read_text() for page in PAGES)
        self.assertEqual([image.name for image in ROOT.glob("docs/images/*") if f"images/{image.name}" not in text], [])

    def test_the_tables_are_those_of_the_code(self):
        check = [sys.executable, ROOT / "scripts/manual.py", "--check", PROGRAM]
        done = subprocess.run(check, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)


if __name__ == "__main__":
    unittest.main()
