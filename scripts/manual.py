"""Writes the manual's tables from the code. A page asks for one with `<!-- table: NAME -->` and `<!-- end -->`."""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PLACE = re.compile(r"(<!-- table: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
# In C++: a raw string, or plain ones that follow each other and so are one.
LITERAL = re.compile(r'R"(\w*)\((.*?)\)\1"|((?:"(?:\\.|[^"\\])*"\s*)+)')
CODE_WORD = re.compile(r"(?<![\w`-])((?:vllm|sglang) serve|--[a-z][\w-]*\w(?: sglang| json)?|[\w.]*\w_[\w.]*\w)")


def prose(text: str) -> str:
    return CODE_WORD.sub(r"`\1`", text)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [" ".join(["|", *(f"{cell} |".lstrip() for cell in row)]) + "\n" for row in (heads, *rows)]
    if len(lines) == 1:
        sys.exit(f"found no rows for the table of {heads}")
    return lines[0] + "|---" * len(heads) + "|\n" + "".join(lines[1:])


def rows_of_array(file: str, name: str) -> list[list[str]]:
    """The strings in each row of a C++ array whose rows start lines of their own."""
    body = re.split(r"(?m)^}", (ROOT / file).read_text().split(f" {name} = ", 1)[1])[0]
    return [
        [raw or json.loads(re.sub(r'"\s*\n\s*"', "", plain)) for _, raw, plain in LITERAL.findall(row)]
        for row in re.split(r"(?m)^    \w*\{", body)[1:]
    ]


def rows_of_help(paragraph: str) -> list[tuple[str, str]]:
    """A paragraph of --help in two columns. Its continued lines show where the second starts."""
    column = min(len(indent) for indent in re.findall(r"(?m)^ {3,}", paragraph))
    entries = re.split(r"\n(?=  \S)", paragraph)
    return [(f"`{entry[:column].strip()}`", prose(" ".join(entry[column:].split()))) for entry in entries]


def make_tables(program: str) -> dict[str, str]:
    def ask(*words: str) -> str:
        return subprocess.check_output([program, *words], text=True)

    commands, options = (rows_of_help(part) for part in ask("--help").split("\n\n") if part.startswith("  "))
    engines = [
        (
            f"`{engine['name']}`",
            engine["description"].split(": ", 1)[-1],
            f"{engine['verified_cases']} of {engine['cases']}" if engine["cases"] else "No goldens",
        )
        for engine in json.loads(ask("engines", "--format", "json"))
    ]
    summary = json.loads((ROOT / "resources/result.schema.json").read_text())["$defs"]["summary"]["properties"]
    terms = rows_of_array("core/figure/wording/terms.cpp", "glossary")
    keys = rows_of_array("core/plan/proposal/program.cpp", "keyTerms")
    names = rows_of_array("core/plan/proposal/vocabulary.cpp", "terms")
    return {
        "commands": table(("Command", "Does"), commands),
        "options": table(
            ("Option", "Meaning"), ((name, re.sub(r" For [\w, -]+\.$", "", row)) for name, row in options)
        ),
        "engines": table(("`--engine`", "Known for", "Cases"), engines),
        "summary": table(("Key", "Meaning"), ((f"`{key}`", prose(row["description"])) for key, row in summary.items())),
        "glossary": table(("Term", "Meaning", "Elsewhere"), ([prose(cell) for cell in row[:3]] for row in terms)),
        "proposal-keys": table(("Key", "Does", "Example"), ((f"`{row[0]}`", row[1], f"`{row[2]}`") for row in keys)),
        "proposal-names": table(("Name", "Is"), ((f"`{row[0]}`", row[1]) for row in names)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", default=str(ROOT / "build/bin/kvatlas"))
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is behind")
    arguments = parser.parse_args()
    tables = make_tables(arguments.program)
    behind = []
    for page in sorted(ROOT.glob("docs/*.md")):
        old = page.read_text()
        new = PLACE.sub(lambda place: place[1] + tables.pop(place[2]) + place[3], old)
        if new != old and arguments.check:
            behind.append(f"docs/{page.name} is behind the code; run ./dev manual")
        elif new != old:
            page.write_text(new)
    faults = behind + [f"no page has the table {name}" for name in tables]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
