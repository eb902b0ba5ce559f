"""Reports as other programs open them: HTML in headless Chromium, and PDF through Poppler."""

import html
import json
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from program import HAS_GUI, SKIPPED, run, sample_config

HERE = Path(__file__).parent
HOSTILE = "<img src=x onerror=document.title=1>'\"&"


class Viewers(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder, ignore_errors=True)

    def write(self, name, *words):
        done = run(*words, "-o", self.folder / name)
        self.assertEqual(done.returncode, 0, done.stderr)
        return self.folder / name

    @unittest.skipUnless(shutil.which("chromium"), "needs chromium")
    def test_html_zooms_and_links_findings_to_the_map(self):
        model = shutil.copy(sample_config("Qwen3-Next-80B-A3B"), self.folder / f"{HOSTILE}.json")
        flags = ["--engine", "ascend-pr3404", "-tp", "4", "--max-model-len", "32768", "--kv-cache-memory-bytes", "4G"]
        page = self.write("report.html", "inspect", model, *flags)
        page.write_text(page.read_text().replace("</body>", f"<script>{(HERE / 'visit.js').read_text()}</script>"))
        options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
        options += ["--window-size=1280,900", f"--user-data-dir={self.folder / 'profile'}"]
        done = subprocess.run(["chromium", *options, page.as_uri()], capture_output=True, text=True, timeout=180)
        seen = json.loads(html.unescape(re.search(r'data-seen="([^"]*)"', done.stdout)[1]))

        self.assertEqual((seen["title"], seen["images"], seen["errors"]), ("KV cache of " + HOSTILE, 0, []))
        self.assertEqual(seen["figures"], ["whole", "focus", "zoomed", "whole", "zoomed", "focus"])
        # A buffer is 1,092 pages of 320 KiB; zooming in shows the middle quarter, and an arrow moves a quarter of that.
        size = 1092 * 327680
        self.assertEqual(seen["middle"], f"Bytes {size * 3 // 8:,} to {size * 5 // 8 - 1:,}")
        self.assertEqual(seen["panned"], f"Bytes {size * 7 // 16:,} to {size * 11 // 16 - 1:,}")
        # At the left edge lies K, whose tokens are one head of 256 in two bytes.
        self.assertIn("Layer 3, K\nblock 0, kernel block 0, token 1\nBytes 512 to 1,023", seen["tooltips"])

    @unittest.skipUnless(shutil.which("pdftotext"), "needs poppler-utils")
    @unittest.skipUnless(HAS_GUI, "needs kvatlas-gui")
    def test_pdf_is_vector_with_pages_of_text(self):
        report = self.write("report.pdf", "compare", "sample:ascend-pr3760", "sample:packed")
        pages = subprocess.check_output(["pdftotext", "-layout", report, "-"], text=True).split("\f")[:-1]
        self.assertGreater(len(pages), 1)
        self.assertIn("tensor once and saves", pages[0][:400])
        self.assertIn("kvatlas compare", pages[0])
        for number, page in enumerate(pages, 1):
            self.assertIn(f"{number} of {len(pages)}", page)
        heading, rule, *images = subprocess.check_output(["pdfimages", "-list", report], text=True).splitlines()
        self.assertEqual(images, [])


if __name__ == "__main__":
    result = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not result.wasSuccessful() else SKIPPED if result.skipped else 0)
