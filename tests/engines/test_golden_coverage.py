"""The newest release of an engine was asked everything that the one before it was."""

import json
import re
import unittest
from collections import defaultdict

import asking  # noqa: F401
from oracles.cases import GOLDENS, read_lines


def questions(path):
    """Where a case has loads, each is a question of its own."""
    return {
        (record["case"], load.get("length"), load.get("num_blocks"))
        for record in map(json.loads, read_lines(path))
        for load in record.get("loads") or [{}]
    }


def split_name(path):
    """ascend-0.23.0.310p is of the series (ascend, .310p)."""
    engine, release, variant = re.fullmatch(r"([a-z]+)-(\d+\.\d+\.\d+(?:rc\d+)?)(.*)", path.stem).groups()
    return (engine, variant), tuple(map(int, re.findall(r"\d+", release)[:3]))


class Coverage(unittest.TestCase):
    def test_the_newest_release_has_every_case_of_the_one_before(self):
        series = defaultdict(lambda: defaultdict(dict))
        for path in GOLDENS.glob("*/*-*.*.*.jsonl"):
            if path.parent.name == "replay":  # Only some releases are replayed, each with flags of its own.
                continue
            name, release = split_name(path)
            series[name][release][path.parent.name] = path
        compared = 0
        for name, releases in series.items():
            if len(releases) < 2:
                continue
            before, newest = (releases[release] for release in sorted(releases)[-2:])
            # `pip install` does not give a release candidate, so one is not asked in every folder.
            is_candidate = any("rc" in path.stem for path in newest.values())
            for folder, path in before.items():
                if is_candidate and folder not in newest:
                    continue
                with self.subTest(folder, engine=name):
                    self.assertIn(folder, newest, f"ask the newest release the cases of {path.name}")
                    self.assertEqual(questions(path) - questions(newest[folder]), set())
                    compared += 1
        self.assertGreaterEqual(compared, 12)


if __name__ == "__main__":
    unittest.main()
