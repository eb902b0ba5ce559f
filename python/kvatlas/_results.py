"""The program's JSON, with its keys as attributes.

The annotations give type checkers the main keys of resources/result.schema.json, and a test holds them to it. Only the
documents are instances of their classes; what is inside them is a plain Record.
"""

from __future__ import annotations

import html
import json
import os
from typing import TYPE_CHECKING, Any, Literal

from ._program import run
from ._words import option_words


class Record(dict[str, Any]):
    """A JSON object. Sizes are in bytes, and None is unknown. A type checker knows `record["key"]` for any key."""

    if not TYPE_CHECKING:  # So that a type checker still finds a misspelt key.

        def __getattr__(self, key):
            if key not in self:
                raise AttributeError(f"there is no {key!r} among {', '.join(self)}")
            return self[key]

        def __dir__(self):
            return [*super().__dir__(), *self]


class Verdict(Record):
    headline: str
    details: list[str]
    caveats: list[str]


class Summary(Record):
    starts: bool | None
    outlook: Literal["starts", "does_not_start", "too_close_to_call"] | None
    refusal: str | None
    block_size: int | None
    max_model_len: int | None
    num_blocks: int | None
    requests_that_fit: int | None
    max_running_requests: int | None
    kv_cache_tokens: int | None
    max_concurrency: float | None
    logged_padding_percent: float | None
    budget_bytes: int | None
    budget_is_estimate: bool
    sizes_are_assumed: bool
    estimate_range: dict[str, Any] | None
    planned_bytes: int | None
    allocated_bytes: int | None
    peak_bytes: int | None
    needed_bytes: int | None
    max_model_len_that_fits: int | None
    kernel_page_bytes: int | None
    slices_per_block: int | None


class Finding(Record):
    rule: str
    severity: Literal["info", "warning", "error"]
    bytes: int
    title: str
    message: str
    advice: str


class Group(Record):
    kind: Literal["full", "sliding_window", "chunked_local", "cross", "mamba"]
    layers: list[int]
    page_size_bytes: int


class Buffer(Record):
    id: int
    size: int
    address: int | None


class View(Record):
    layer: int
    role: str
    group: int
    buffer: int
    offset_bytes: int
    dtype: str
    shape: list[int]
    strides: list[int] | None
    block_axis: int
    rows_per_block: int


class Suggestion(Record):
    title: str
    gain: str
    price: str
    command: str
    remove: list[str]
    env: dict[str, str]
    flags: list[str]
    summary: Summary


class Replay(Record):
    requests: int
    prompt_tokens: int
    hit_tokens: int
    hit_rate: float
    request_hit_tokens: list[int]
    missed_tokens: dict[str, int]
    chief_cause: str | None
    computed_tokens: int
    preemptions: int
    evictions: int
    peak_blocks: int
    peak_running: int


class Document(Record):
    """A saved file. It prints as its text report, and shows in a notebook as its HTML report."""

    verdict: Verdict

    def _reopening(self) -> list[str]:
        """The command that reports on this document, given on standard input."""
        raise NotImplementedError

    def report(self, format: Literal["text", "md", "csv", "svg", "html"] = "text", **options: object) -> str:
        """`options` are those of a report, such as explain=True or finding="block-collision"."""
        return run([*self._reopening(), *option_words(options), "--format", format], json.dumps(self)).stdout

    def save(self, path: str | os.PathLike[str], **options: object) -> None:
        """In the format of the extension. A .json opens again as a source; .png and .pdf need kvatlas-gui."""
        run([*self._reopening(), *option_words(options), "-o", os.path.expanduser(path)], json.dumps(self))

    def __str__(self) -> str:
        return self.report()

    def __repr__(self) -> str:
        return f"<kvatlas: {self.verdict.headline}>"

    def _repr_pretty_(self, printer: Any, _is_cycle: bool) -> None:
        printer.text(str(self))  # Or IPython would print a dict, and keep all of it in the notebook.

    def _repr_html_(self) -> str:
        # The frame keeps the report's style and script apart from the notebook's. Without a base of its own, its links
        # would lead to the notebook's address.
        page = self.report("html").replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe title="{html.escape(self.verdict.headline)}" sandbox="allow-scripts" srcdoc="{html.escape(page)}"'
            ' style="width: 100%; height: 720px; border: 0; resize: vertical"></iframe>'
        )


class Result(Document):
    """One layout."""

    command: str
    provenance: Literal["predicted", "allocated", "captured", "proposed"]
    summary: Summary
    ledger: dict[str, int]
    groups: list[Group]
    buffers: list[Buffer]
    views: list[View]
    findings: list[Finding]
    skipped_rules: list[dict[str, str]]

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning"]

    def _reopening(self) -> list[str]:
        if "search" not in self:
            return ["inspect", "-"]
        target = self["search"]["target_requests"]  # Advice is sought again, not read back.
        return ["advise", "-", *([] if target is None else ["--target-requests", str(target)])]


class AdviceResult(Result):
    """A layout, and the changes that would help it, best first."""

    advice: list[Suggestion]


class ReplayResult(Result):
    """A layout, and a workload's run through it."""

    replay: Replay


class Comparison(Document):
    before: Result
    after: Result
    changes: dict[str, Any]

    def _reopening(self) -> list[str]:
        return ["compare", "-"]


def parse(text: str) -> Any:
    def record(members: dict[str, Any]) -> Record:
        if members.get("format") == "kvatlas-comparison":
            return Comparison(members)
        if members.get("format") == "kvatlas":
            kind = AdviceResult if "advice" in members else ReplayResult if "replay" in members else Result
            return kind(members)
        return Record(members)

    return json.loads(text, object_hook=record)
