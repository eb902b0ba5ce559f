"""Writes resources/architectures.json from the model registries of vLLM's releases, which it reads as text, and
families/generators.txt, the architectures that generate text in the newest."""

from __future__ import annotations

import argparse
import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from oracles.cases import GOLDENS, ROOT, release_of

OUTPUT = ROOT / "resources/architectures.json"
GENERATORS = GOLDENS / "families/generators.txt"
MARKERS = {"SupportsPP": "pipeline", "SupportsMultiModal": "multimodal", "SupportsMambaPrefixCaching": "state_prefixes"}
NOT_SERVED_ALONE = ("_SPECULATIVE_DECODING_MODELS", "_TRANSFORMERS_BACKEND_MODELS")
GENERATING = ("_TEXT_GENERATION_MODELS", "_MULTIMODAL_MODELS", "_TRANSFORMERS_SUPPORTED_MODELS")
CLASS = re.compile(r"^class (\w+)\(([^)]*)\):", re.MULTILINE)
CHOSEN_BASE = re.compile(r"^ +(_\w+Base) = (\w+)$", re.MULTILINE)  # Under `if TYPE_CHECKING`.
ALIAS = re.compile(r"\b([A-Z]\w+) as ([A-Z]\w+)")


def model_files(package: Path) -> list[Path]:
    files = sorted([*package.glob("model_executor/models/**/*.py"), *package.glob("models/**/*.py")])
    return [file for file in files if not {"amd", "xpu", "cpu"} & set(file.relative_to(package).parts)]


class Hierarchy:
    """The bases of each model class, by name."""

    def __init__(self, package: Path) -> None:
        self.bases: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for file in model_files(package):
            module = ".".join(file.relative_to(package.parent).with_suffix("").parts)
            text = file.read_text()
            for original, alias in ALIAS.findall(text) if file.name == "__init__.py" else []:
                self.bases[alias].setdefault(module, [original])
            for alias, original in CHOSEN_BASE.findall(text):
                self.bases[alias][module] = [original]
            for name, bases in CLASS.findall(text):
                self.bases[name][module] = re.findall(r"\w+", re.sub(r"#.*", "", bases))

    def ancestors(self, name: str, near: str, seen: frozenset[str] = frozenset()) -> set[str]:
        if name in seen or name not in self.bases:
            return {name}
        module = max(self.bases[name], key=lambda module: (module.endswith(near), near in module))
        return {name}.union(*(self.ancestors(base, module, seen | {name}) for base in self.bases[name][module]))


def read_registry(package: Path) -> Iterator[tuple[str, str, str, str]]:
    """Each entry's table and architecture, and the module and name of its class."""
    for statement in ast.parse((package / "model_executor/models/registry.py").read_text()).body:
        if not (isinstance(statement, ast.Assign) and isinstance(table := statement.value, ast.Dict)):
            continue
        for key, value in zip(table.keys, table.values):
            if key is not None and isinstance(value, ast.Tuple):
                module, name = ast.literal_eval(value)
                yield ast.unparse(statement.targets[0]), ast.literal_eval(key), module, name


def read_release(package: Path) -> dict[str, str]:
    hierarchy = Hierarchy(package)
    found = {}
    for table, architecture, module, name in read_registry(package):
        if table not in NOT_SERVED_ALONE:
            ancestors = hierarchy.ancestors(name, module)
            words = [word for marker, word in MARKERS.items() if marker in ancestors]
            found[architecture] = " ".join(["transformers" if module == "transformers" else "own", *words])
    return found


def write_generators(package: Path) -> None:
    names = {
        architecture
        for table, architecture, _, name in read_registry(package)
        if table in GENERATING and "Embedding" not in name
    }
    GENERATORS.write_text("".join(f"{name}\n" for name in sorted(names)))


def write_changes(path: Path, earlier: dict[str, dict[str, str]], releases: dict[str, dict[str, str]]) -> None:
    """Each architecture's words, under the releases in which they change. The oldest release comes first."""
    changes = defaultdict(dict, earlier)
    for release, found in releases.items():
        for name in {*changes, *found}:
            if found.get(name, "none") != next(reversed(changes[name].values()), "none"):
                changes[name][release] = found.get(name, "none")
    lines = [f'  "{name}": {json.dumps(changes[name])}' for name in sorted(changes)]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheels", nargs="+", type=Path, help="unpacked wheels, each newer than those already written")
    parser.add_argument("--afresh", action="store_true", help="forget what is already written")
    options = parser.parse_args()
    packages = {next(wheel.glob("vllm-*.dist-info")).stem.split("-")[1]: wheel / "vllm" for wheel in options.wheels}
    releases = {release: read_release(packages[release]) for release in sorted(packages, key=release_of)}
    write_changes(OUTPUT, {} if options.afresh else json.loads(OUTPUT.read_text()), releases)
    write_generators(packages[max(packages, key=release_of)])


if __name__ == "__main__":
    main()
