"""Writes resources/sglang/architectures.json from SGLang's releases and the transformers library that they pin, all of
which it reads as text."""

from __future__ import annotations

import argparse
import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from oracles.cases import ROOT
from oracles.registry.architectures import write_changes

OUTPUT = ROOT / "resources/sglang/architectures.json"
GENERATOR_ENDINGS = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel")
ENDINGS = (*GENERATOR_ENDINGS, "ForMaskedLM", "ForSequenceClassification", "Model")
GENERATOR = re.compile(f"(?:{'|'.join(GENERATOR_ENDINGS)})$")
DRAFT_METHODS = {
    "embeddings": ("get_embed_and_head", "get_embed_and_head_for_draft"),
    "eagle3": ("set_eagle3_layers_to_capture",),
}
BACKEND_MARK = re.compile(r"^    _supports_attention_backend = (True|False)", re.MULTILINE)
CLASS = re.compile(r"^class (\w+)\(([^)]*)\):\n((?:(?: .*)?\n)*)", re.MULTILINE)


def defined_name(member: ast.stmt) -> str | None:
    if isinstance(member, ast.Assign):
        return ast.unparse(member.targets[0])
    return member.name if isinstance(member, ast.FunctionDef) else None


def defines(member: ast.stmt, name: str) -> bool:
    """As a member of the class, or as an attribute that it sets."""
    stored = (node for node in ast.walk(member) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return defined_name(member) == name or any(ast.unparse(node) == f"self.{name}" for node in stored)


class Classes:
    """The model classes of one release, by name and file."""

    def __init__(self, srt: Path) -> None:
        self.modules = {file: ast.parse(file.read_text()) for file in sorted(srt.glob("models/**/*.py"))}
        self.by_name: dict[str, dict[Path, ast.ClassDef]] = defaultdict(dict)
        for file, module in self.modules.items():
            for node in module.body:
                if isinstance(node, ast.ClassDef):
                    self.by_name[node.name][file] = node

    def entries(self) -> Iterator[tuple[str, Path]]:
        """Each module's EntryClass, as import_model_classes in models/registry.py collects them."""
        for file, module in self.modules.items():
            for node in module.body:
                if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "EntryClass":
                    yield from ((name, file) for name in re.findall(r"\w+", ast.unparse(node.value)))

    def method(self, wanted: str, name: str, near: Path) -> ast.stmt | None:
        if name not in self.by_name:
            return None
        file = near if near in self.by_name[name] else next(iter(self.by_name[name]))
        node = self.by_name[name][file]
        own = (member for member in node.body if defines(member, wanted))
        bases = (ast.unparse(base).split(".")[-1] for base in node.bases)
        inherited = (self.method(wanted, base, file) for base in bases if base != name)
        return next(own, None) or next(filter(None, inherited), None)

    def words(self, name: str, near: Path) -> Iterator[str]:
        yield "own"
        forward = self.method("forward", name, near)
        if isinstance(forward, ast.FunctionDef) and "pp_proxy_tensors" in ast.unparse(forward.args):
            yield "pipeline"
            if not self.method("start_layer", name, near):
                yield "unranged"
        for word, methods in DRAFT_METHODS.items():
            if any(self.method(wanted, name, near) for wanted in methods):
                yield word


def multimodal_architectures(srt: Path) -> set[str]:
    module = ast.parse((srt / "configs/model_config.py").read_text())
    lists = {ast.unparse(node.targets[0]): node.value for node in module.body if isinstance(node, ast.Assign)}

    def names(node: ast.AST) -> Iterator[str]:
        for part in ast.walk(node):
            if isinstance(part, ast.Constant):
                yield str(part.value)
            elif isinstance(part, ast.Name) and part.id in lists:
                yield from names(lists[part.id])

    return set(names(lists["multimodal_model_archs"]))


def backend_compatible(transformers: Path) -> Iterator[tuple[str, str]]:
    """The text generators whose is_backend_compatible holds, and the embedding and scoring classes of their names,
    each with its words."""
    for file in sorted(transformers.glob("models/*/modeling_*.py")):
        supports: dict[str, bool] = {}
        for name, bases, body in CLASS.findall(file.read_text()):
            own = BACKEND_MARK.search(body)
            inherited = any(supports.get(base) for base in re.findall(r"\w+", bases))
            supports[name] = own.group(1) == "True" if own else inherited
        configs = "".join(config.read_text() for config in file.parent.glob("configuration_*.py"))
        has_plan = "base_model_tp_plan" in configs or "sub_configs" in configs
        words = "transformers" if has_plan else "transformers unsharded"
        for stem in {GENERATOR.sub("", name) for name in supports if GENERATOR.search(name)}:
            yield from ((stem + ending, words) for ending in ENDINGS if supports.get(stem + ending))


def read_release(srt: Path, fallbacks: dict[str, str]) -> dict[str, str]:
    classes = Classes(srt)
    found = dict(fallbacks)
    for name, file in classes.entries():
        found[name] = " ".join(classes.words(name, file))
    multimodal = multimodal_architectures(srt)
    return {name: words + " multimodal" * (name in multimodal) for name, words in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transformers", type=Path, help="the folder of that package")
    parser.add_argument("wheels", nargs="+", type=Path, help="every release's unpacked wheel, the oldest first")
    options = parser.parse_args()
    fallbacks = dict(backend_compatible(options.transformers))
    wheels = {next(wheel.glob("sglang-*.dist-info")).stem.split("-")[1]: wheel for wheel in options.wheels}
    write_changes(OUTPUT, {}, {name: read_release(wheel / "sglang/srt", fallbacks) for name, wheel in wheels.items()})


if __name__ == "__main__":
    main()
