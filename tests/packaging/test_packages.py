"""The Debian packages as a stranger gets them: unpacked elsewhere, and run without the checkout or the build."""

import json
import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from stranger import BLOCKS, CONFIG, FLAGS, output

BUILD = Path(os.environ["KVATLAS"]).parents[1]
HERE = Path(__file__).parent


class Packages(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        output("cpack", "-B", cls.folder / "packages", cwd=BUILD)
        cls.debs = {path.name.partition("_")[0]: path for path in (cls.folder / "packages").glob("*.deb")}
        cls.usr = cls.folder / "root/usr"
        for package in cls.debs.values():
            output("dpkg-deb", "--extract", package, cls.usr.parent)
        cls.home = cls.folder / "home"
        cls.home.mkdir()
        (cls.home / "config.json").write_text(json.dumps(CONFIG))

    def use(self, *words):
        return output(*words, cwd=self.home, env={"PATH": f"{self.usr}/bin:/usr/bin:/bin", "HOME": str(self.home)})

    def test_the_command_line_needs_no_qt(self):
        program = self.usr / "bin/kvatlas"
        result = json.loads(self.use(program, "inspect", ".", *FLAGS, "--format", "json", "-o", "report.html"))
        self.assertEqual(result["summary"]["num_blocks"], BLOCKS)
        self.assertIn("<svg", (self.home / "report.html").read_text())
        self.assertIn("Starts", self.use(program, "inspect", "sample:hybrid"))
        self.assertNotIn(str(BUILD).encode(), program.read_bytes())
        needs = output("dpkg-deb", "--field", self.debs["kvatlas"], "Depends")
        self.assertIn("libc6", needs)
        self.assertNotRegex(needs, "(?i)qt|cuda|curl|x11")

    def test_the_window_draws_and_has_its_desktop_files(self):
        if not (BUILD / "bin/kvatlas-gui").exists():
            self.skipTest("built without Qt")
        self.use("kvatlas", "inspect", ".", *FLAGS, "-o", "report.png")
        self.assertTrue((self.home / "report.png").read_bytes().startswith(b"\x89PNG"))
        entry = dict(re.findall(r"(\w+)=(.*)", (self.usr / "share/applications/kvatlas.desktop").read_text()))
        self.assertTrue((self.usr / "bin" / entry["Exec"].split()[0]).exists())
        self.assertTrue((self.usr / f"share/icons/hicolor/scalable/apps/{entry['Icon']}.svg").exists())
        self.assertIn(entry["MimeType"].rstrip(";"), (self.usr / "share/mime/packages/kvatlas.xml").read_text())

    def test_the_man_page_has_every_command_and_option(self):
        page = (self.usr / "share/man/man1/kvatlas.1").read_text().replace("\\-", "-")
        usage = self.use("kvatlas", "--help")
        named = re.findall(r"^  (?:kvatlas )?([a-z-]{2,})", usage, re.MULTILINE)
        self.assertIn("--engine", named)
        self.assertEqual([word for word in named if word not in page], [])

    def test_bash_completes(self):
        script = """source "$0"; COMP_LINE=$1 COMP_POINT=${#1}; read -ra COMP_WORDS <<<"${1//:/ : }"
                    COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _kvatlas kvatlas "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
                    echo "${COMPREPLY[@]}" """
        for line, expected in [
            ("kvatlas ins", "inspect"),
            ("kvatlas sam", "samples"),
            ("kvatlas inspect sample:hybr", "hybrid"),
            ("kvatlas inspect . --avail", "--available-gib"),
            ("kvatlas inspect . --engine vllm-0.10", "vllm-0.10.2"),
        ]:
            with self.subTest(line):
                offered = self.use("bash", "-c", script, self.usr / "share/bash-completion/completions/kvatlas", line)
                self.assertIn(expected, offered.split())

    def test_another_project_finds_and_links_the_core(self):
        build = self.folder / "consumer"
        output("cmake", "-S", HERE / "consumer", "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={self.usr}")
        output("cmake", "--build", build)
        # One block is held back, and a request of 4,096 tokens takes 256.
        self.assertEqual(self.use(build / "consumer", ".", *FLAGS).split(), [str(2**30), str((BLOCKS - 1) // 256)])


if __name__ == "__main__":
    unittest.main()
