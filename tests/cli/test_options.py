"""The help, the man page and the completion agree with what each command takes."""

import json
import re
import subprocess
import unittest

from program import PROGRAM, ROOT, ProgramTest, run

PLANNING = {"inspect": [], "compare": ["sample:mla"], "advise": [], "transfer": [], "replay": []}
WORKLOAD = {"--workload", "--conversations", "--turns", "--shared-prefix", "--prefixes", "--turn-len", "--output-len"}
WORKLOAD |= {"--workload-seed", "--trace", "--trace-block", "--concurrency"}


def options_in(text):
    return set(re.findall(r"^  (-[a-z-]+)", text, re.MULTILINE))


def options_of(command):
    return options_in(run(command, "--help").stdout)


def offered(line):
    script = """source "$0"; COMP_LINE=$2 COMP_POINT=${#2}; _kvatlas "$1" "${2##*[ :]}"; echo "${COMPREPLY[@]}" """
    words = ["bash", "-c", script, ROOT / "packaging/completion.bash", PROGRAM, line]
    return set(subprocess.check_output(words, text=True).split())


class Options(ProgramTest):
    def test_each_command_shows_its_own_options(self):
        self.assertLessEqual({"--engine", "--before", "--max-loss", "-o"}, options_of("compare"))
        self.assertEqual(options_of("transfer") - options_of("inspect"), {"--decode-flags", "--decode-rank"})
        self.assertEqual(options_of("advise") - options_of("inspect"), {"--target-requests", *WORKLOAD})
        self.assertEqual(options_of("engines"), {"--format"})
        self.assertEqual(options_of("schema"), {"-o"})
        self.assertEqual(run("help", "advise").stdout, run("advise", "sample:dense", "-h").stdout)

    def test_a_command_reads_what_its_help_lists_and_refuses_the_rest(self):
        everything = options_in(run("--help").stdout)
        self.assertEqual(everything, set().union(*map(options_of, PLANNING)))
        for command, second in PLANNING.items():
            own = options_of(command)
            for option in everything:
                if option in own and option in (
                    "--curve",
                    "--no-curve",
                    "--explain",
                    "--one-page",
                ):  # These need nothing.
                    continue
                with self.subTest(command=command, option=option):
                    cause = "needs" if option in own else f"{command} does not take {option}, which is for"
                    self.assert_fails(run(command, "sample:dense", *second, option), 2, option, cause)

    def test_the_value_of_an_option_is_no_option(self):
        self.assert_fails(run("compare", "sample:dense", "--after", "--decode-rank"), 2, "unknown flag --decode-rank")

    def test_underscores_stand_for_dashes_in_a_switch_too(self):
        self.assertIsNone(
            json.loads(run("replay", "sample:cliff", "--no_curve", "--format=json").stdout)["replay"]["curve"]
        )

    def test_every_choice_that_is_offered_is_taken(self):
        counts = {"--strategy": 2, "--accessor": 4, "--registered": 4, "--fence": 4, "--fail-on": 2}
        for option, count in counts.items():
            choices = offered(f"kvatlas transfer sample:dense {option} ")
            self.assertEqual(len(choices), count)
            for choice in choices:
                with self.subTest(option=option, choice=choice):
                    self.assertIn(run("transfer", "sample:dense", option, choice).returncode, (0, 1))
            self.assert_fails(run("transfer", "sample:dense", option, "other"), 2, option, *choices)

    def test_bash_completes(self):
        self.assertEqual(offered("kvatlas capture-"), {"capture-script", "capture-schema"})
        self.assertEqual(offered("kvatlas w"), set())
        self.assertEqual(offered("kvatlas compare -"), options_of("compare"))
        self.assertEqual(offered("kvatlas devices --format "), {"text", "json"})
        self.assertIn("vllm-0.10.2", offered("kvatlas inspect . --engine vllm-0.10"))
        self.assertIn("hybrid", offered("kvatlas inspect sample:hybr"))
        self.assertEqual(offered("kvatlas inspect ./"), set())

    def test_changes_lists_the_rows_of_each_engines_table(self):
        def listed(*words):
            return json.loads(run("changes", *words, "--format", "json").stdout)

        tables = {table.parent.name: table.read_text() for table in ROOT.glob("core/engines/*/changes.def")}
        rows = {name: re.findall(r'(?m)^KVATLAS_CHANGE\(\w+,\s*"([\d.]+)"', text) for name, text in tables.items()}
        self.assertEqual(listed(), listed("--engine", "vllm") + listed("--engine", "sglang"))
        self.assertEqual(len(listed()), len(rows["vllm"]) + len(rows["sglang"]))
        lines = run("changes", "--engine", "vllm-0.11.0").stdout.splitlines()
        self.assertEqual((lines[0], len(lines)), ("vllm-0.11.0", 1 + rows["vllm"].count("0.11.0")))
        self.assertRegex(lines[1], r"^  whole-model-groups +KV cache groups are .* \(vllm/v1/core/kv_cache_utils.py\)$")
        self.assertEqual(offered("kvatlas changes --engine sg"), {"sglang", *(f"sglang-{n}" for n in rows["sglang"])})
        for unread in ("vllm-9.9.9", "ascend"):
            self.assert_fails(run("changes", "--engine", unread), 2, unread, "vllm-0.11.0")

    def test_the_man_page_is_current(self):
        stale = "run ./dev manual"
        self.assertEqual((ROOT / "packaging/kvatlas.1").read_text(), run("man-page").stdout, stale)


if __name__ == "__main__":
    unittest.main()
