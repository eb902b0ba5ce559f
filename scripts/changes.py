"""Keeps each engine's release numbers in its table of changes, and checks that each row is read."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENGINES = ("vllm", "sglang")

# What may go by a release's number: the table's own code, the list of releases, and the readers of generated tables.
BY_NUMBER = (
    "core/base/release.",
    "core/model/families/rule_checks.",  # `since.X.Y.Z` in users' own families
    "core/plan/family/rejected_flags.",
    "core/engines/vllm/changes.",
    "core/engines/vllm/change_effects.",
    "core/engines/vllm/models/registry.",
    "core/engines/vllm/models/draft_targets.",
    *(
        f"core/engines/{engine}/{name}."
        for engine in ENGINES
        for name in ("version", "args/argparse/flag_table", "args/argparse/rejected_flags")
    ),
)
RELEASE = r"(?:[\w.>-]*[rR]elease(?:\(\))?|firstReleaseWith\([\w:]+\))"
BY_RELEASE = re.compile(
    rf"\bRelease\b[ \w]*\{{ *\d|\{{0, [1-9]\d, \d\}}|[rR]elease\.(?:major|minor|patch)\b"
    rf"|{RELEASE} [<>]=? | [<>]=? {RELEASE}\b"
)


@dataclass(frozen=True)
class Row:
    engine: str
    name: str
    file: str


def read_rows(engine: str) -> list[Row]:
    text = re.sub(r"(?m)^//.*$", "", (ROOT / "core/engines" / engine / "changes.def").read_text())
    string = r'\s*"((?:\\.|[^"\\])*)"'
    found = re.findall(rf"KVATLAS_CHANGE\((\w+),{string},{string},{string}\)", text)
    if len(found) != text.count("KVATLAS_CHANGE"):
        sys.exit(f"{engine}/changes.def: a row is not a name and three strings")
    return [Row(engine, name, file) for name, _, file, _ in found]


def faults(rows: list[Row]) -> Iterator[str]:
    read: set[tuple[str, str]] = set()
    for path in sorted(path for folder in ("core", "app", "ui") for path in (ROOT / folder).rglob("*")):
        if path.suffix not in (".cpp", ".h"):
            continue
        name = path.relative_to(ROOT).as_posix()
        for number, line in enumerate(path.read_text().splitlines(), 1):
            code = re.sub(r'"(?:\\.|[^"\\])*"|//.*', "", line)
            read |= {(name.split("/")[2], change) for change in re.findall(r"\bChange::(\w+)", code)}
            if not name.startswith(BY_NUMBER) and BY_RELEASE.search(code):
                yield f"{name}:{number}: goes by a release's number; give the change a row in changes.def"
    for path in sorted((ROOT / "resources/models").glob("*.json")):
        read |= {("vllm", change) for change in re.findall(r"\bhas\.(\w+)", path.read_text())}
        if re.search(r"\bsince\.\d", path.read_text()):
            yield f"{path.relative_to(ROOT)}: goes by a release's number; write has.Name, with a row in changes.def"
    for row in rows:
        if not row.file.endswith(".py"):
            yield f"{row.engine}/changes.def: {row.name} names no upstream file"
        if (row.engine, row.name) not in read:
            yield f"{row.engine}/changes.def: nothing reads {row.name}"


def main() -> int:
    found = list(faults([row for engine in ENGINES for row in read_rows(engine)]))
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
