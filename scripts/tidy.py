"""Runs clang-tidy on the sources named, several to a translation unit.

Most of its time goes to the standard and Qt headers, which a batch reads once. Files that the build compiles as one
unit are one batch. A batch that does not compile as one is checked file by file, so batching never hides a finding.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

BUILD = Path("build").resolve()
BATCH_SIZE = 12
UNNAMED_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\} // namespace$", re.MULTILINE | re.DOTALL)
# Formatted code declares at the first column, and the name is the last word before any of these signs.
DECLARED_NAME = re.compile(r"^(?!template)[\w\[][^\n(={;]*?(\w+)(?: final| : [\w :]+)? ?[(={;]", re.MULTILINE)


@dataclass
class Batch:
    area: str
    sources: list[Path] = field(default_factory=list)
    private_names: set[str] = field(default_factory=set)


def read_commands() -> dict[Path, str]:
    """Each source's command; for one in a unity build, that of its unit."""
    commands: dict[Path, str] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        members = re.findall(r'#include "(.*)"', file.read_text()) if file.parent.name == "Unity" else [file]
        commands |= {Path(member).resolve(): entry["command"] for member in members}
    return commands


def make_batches(sources: list[Path], commands: dict[Path, str]) -> list[Batch]:
    units: dict[str, Batch] = {}
    batches: list[Batch] = []
    for source in sources:
        if "/Unity/" in (command := commands[source.resolve()]):
            units.setdefault(command, Batch(command)).sources.append(source)
            continue
        area = source.parts[0]
        names = set(DECLARED_NAME.findall("".join(UNNAMED_NAMESPACE.findall(source.read_text()))))
        for batch in batches:
            if batch.area == area and len(batch.sources) < BATCH_SIZE and not batch.private_names & names:
                break
        else:
            batch = Batch(area)
            batches.append(batch)
        batch.sources.append(source)
        batch.private_names |= names
    # The longest first, so that no core idles at the end.
    return sorted([*units.values(), *batches], key=lambda batch: -sum(file.stat().st_size for file in batch.sources))


def tidy(*arguments: str | Path) -> str:
    """What it found; nothing if all is well."""
    command = ["clang-tidy-19", "--quiet", "--config-file=.clang-tidy", "--extra-arg=-Wno-error", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if done.returncode == 0 else done.stdout or done.stderr or f"clang-tidy ended with {done.returncode}\n"


def check(number: int, batch: Batch, commands: dict[Path, str]) -> str:
    unit = BUILD / f"tidy-batch-{number}.cpp"
    lines = []
    flags: dict[str, None] = {}
    for index, source in enumerate(batch.sources):
        lines += [f"#define main main{index}", f'#include "{source.resolve()}" // NOLINT', "#undef main"]
        words = shlex.split(commands[source.resolve()].replace("-isystem ", "-isystem"))
        flags |= dict.fromkeys(word for word in words if word.startswith(("-I", "-D", "-isystem", "-std", "-f")))
    unit.write_text("\n".join(lines))
    found = tidy(unit, "--", *flags)
    if "clang-diagnostic-error" in found:
        print(f"Checking one by one, because of {re.findall('.*error: .*diagnostic-error.*', found)[0]}", flush=True)
        found = "".join(tidy("-p", BUILD, source) for source in batch.sources)
    return found


def main() -> int:
    commands = read_commands()
    # Without the CUDA Toolkit its sources are not built, and cannot be checked.
    sources = [source for source in map(Path, sys.argv[1:]) if source.resolve() in commands]
    print(f"clang-tidy on {len(sources)} of {len(sys.argv) - 1} files", flush=True)
    batches = make_batches(sources, commands)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        found = "".join(pool.map(check, range(len(batches)), batches, [commands] * len(batches)))
    print(found, end="")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
