"""Adds to resources/draft_targets.json the classes of one vLLM release that an EAGLE3 or DFlash head can attach to."""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path

from cases import HERE

TABLE = HERE.parents[1] / "resources/draft_targets.json"


def find_targets(package: Path) -> dict[str, set[str]]:
    """From the text of the source, since importing every model takes the whole environment."""
    bases: dict[str, set[str]] = {}
    across_stages: dict[str, bool] = {}
    lenders: set[str] = set()
    for path in sorted(
        path for folder in ("models", "model_executor/models") for path in package.glob(f"{folder}/**/*.py")
    ):
        text = path.read_text()
        flag = re.search(r"^    supports_aux_hidden_states_over_pp = (\w+)", text, re.MULTILINE)
        for name, parents in re.findall(r"^class (\w+)\(([^)]*)\)", text, re.MULTILINE):
            bases.setdefault(name, set()).update(re.findall(r"\w+", re.sub("#.*", "", parents)))
            if "spec_decode_needs_target_embed(" in text and path.name != "utils.py":
                lenders.add(name)
            if flag:
                across_stages[name] = flag[1] == "True"

    def lineage(name: str) -> list[str]:
        found = [name]
        for each in found:
            found += sorted(bases.get(each, set()) - set(found))
        return found

    registry = (package / "model_executor/models/registry.py").read_text()
    entries = re.findall(r'"(\w+)": \(\s*"[\w.]+",\s*"(\w+)"', registry)
    lineages = {name: lineage(own) for name, own in entries if "SupportsEagle3" in lineage(own)}
    config = "".join(path.read_text() for path in package.glob("config/*.py"))
    types = re.search(r"(?:eagle3_target|aux_hidden_states)_supported = \[(.*?)\]", config, re.DOTALL)
    return {
        "types": set(re.findall(r"\w+", types[1] if types else "")),
        "architectures": set(lineages),
        "lend_embeddings": {name for name, own in entries if lenders.intersection(lineage(own))},
        "across_stages": {
            name
            for name, classes in lineages.items()
            if next((across_stages[each] for each in classes if each in across_stages), False)
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", help="later than any in the file")
    parser.add_argument("package", type=Path, help="its folder named vllm")
    options = parser.parse_args()
    table = json.loads(TABLE.read_text())
    for section, names in find_targets(options.package).items():
        lists = table.setdefault(section, {})
        lists[options.release] = sorted(names.difference(*lists.values()))
    TABLE.write_text(json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    main()
