"""Runs every kvatlas command that the README and the manual show, and follows their links."""

import json
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from program import HAS_GUI, PROGRAM, ROOT, ProgramTest, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a server, a cluster, the network, a GPU or a display.
NEEDS_MORE = re.compile(r"\b(docker|kubectl|curl|ssh|vllm serve \S+$|cuda|kvatlas open)\b|# needs ")


def commands_in(page):
    for block in re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        for line in block.replace("\\\n", " ").splitlines():
            if re.search(r"(^|\| |=\S* )kvatlas ", line) and not NEEDS_MORE.search(line):
                yield line.replace("/tmp/kv", "capture")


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
        commands = [(page.name, command) for page in PAGES for command in commands_in(page)]
        self.assertGreater(len(commands), 20)
        for page, command in commands:
            with self.subTest(page, command=command):
                if not HAS_GUI and re.search(r"\.(png|pdf)", command):
                    self.skipTest("built without Qt")
                done = subprocess.run(["bash", "-c", command], cwd=self.folder, env=environment, capture_output=True)
                self.assertEqual(done.returncode, int("# exits with 1" in command), done.stderr.decode())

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
        self.assertEqual([page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme], [])


if __name__ == "__main__":
    unittest.main()
