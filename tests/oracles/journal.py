"""Puts a list of cases to an engine. Each answer goes into a journal at once, so an interrupted run can go on."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from oracles.cases import (
    Case,
    Json,
    add_models_option,
    read_lines,
    read_models,
    read_records,
    release_of,
    write_models,
    write_records,
)
from oracles.engine import in_child, installed_engine

ENGINE = installed_engine()
# Takes the cases, the variables to import the engine with, the configs, their folder and the journal. It leaves out
# the cases whose variables would come too late, and returns the names of those.
AskTogether = Callable[[list[str], dict[str, str], Json, Path, Path], set[str]]


def write_down(journal: Path, line: str, answer: Json) -> None:
    with journal.open("a") as file:
        print(json.dumps({"engine": ENGINE, "case": line, **answer}), file=file)


def cases_for(output: Path, added: Path | None) -> list[str]:
    """A new release that is given none is asked those of the newest."""
    if not (added or output.exists()):
        older = output.parent.glob(f"{ENGINE.partition('-')[0]}-*.jsonl")
        output = max(older, key=lambda path: release_of(path.name))
    return list(dict.fromkeys([*read_records(output), *(read_lines(added) if added else [])]))


def ask_all(description: str, usual_output: Path, ask_together: AskTogether) -> int:
    """The main function of an oracle."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cases", type=Path, help="to add to those of the output")
    parser.add_argument("--output", type=Path, default=usual_output)
    parser.add_argument("--keep", action="store_true", help="ask only what has no answer yet, as after an interruption")
    add_models_option(parser)
    options = parser.parse_args()

    lines = cases_for(options.output, options.cases)
    journal = options.output.resolve().with_suffix(".partial")
    kept = read_records(options.output, journal).values() if options.keep else []
    write_records(journal, (record for record in kept if "failure" not in record))
    read_on_import: set[str] = set()
    with tempfile.TemporaryDirectory() as models:
        write_models(options.models, Path(models))
        answers = read_records(journal)
        while waiting := [line for line in lines if line not in answers]:
            first = Case.parse(waiting[0]).variables
            variables = {name: first[name] for name in read_on_import & first.keys()}
            read_on_import |= in_child(
                ask_together, waiting, variables, read_models(options.models), Path(models), journal
            )
            answers = read_records(journal)
    write_records(options.output, (answers[line] for line in lines))
    journal.unlink()

    failures = [line for line in lines if "failure" in answers[line]]
    for line in failures:
        print(f"{line}\n    {answers[line]['failure']}", file=sys.stderr)
    if read_on_import:
        print(f"The engine was imported anew for each value of {', '.join(sorted(read_on_import))}")
    print(f"{options.output}: {len(failures)} of {len(lines)} answers are failures without a name")
    return 1 if failures else 0
