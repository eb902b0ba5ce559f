"""Asks the real engines, and writes their answers into tests/goldens. `ask` installs one and runs an oracle in it.

An engine's own parser, model classes, planner and allocator run on PyTorch's meta device, and the card stands in. So an
answer proves a layout, not that the model then serves. An error that no pattern of REFUSALS names is written as a
`failure`: name it, or mend the stand-in that caused it.

The answers of vLLM 0.11.2 to 0.32.0 were made with the PyTorch and FlashInfer of 0.35.0, and those of SGLang 0.5.23
with the PyTorch and transformers of 1.0.1.
"""
