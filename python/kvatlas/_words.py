"""Python's arguments as words of a command line."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Union

from ._program import InputError

Flags = Union[str, Sequence[Union[str, float]]]
# These switches of kvatlas have no --no- form.
OFF_UNLESS_GIVEN = ("verify", "hold", "explain", "one_page")


def split(flags: Flags) -> list[str]:
    if not isinstance(flags, str):
        return [str(word) for word in flags]
    try:
        return shlex.split(flags.replace("\\\n", " "))
    except ValueError as error:
        raise InputError(f"the flags cannot be split into words: {str(error).lower()}") from None


def option_words(options: Mapping[str, object]) -> list[str]:
    words = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if value is None or (value is False and name in OFF_UNLESS_GIVEN):
            continue
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif isinstance(value, Mapping):
            words += [f"--{flag}", json.dumps(dict(value))]
        elif isinstance(value, os.PathLike):
            words += [f"--{flag}", os.path.expanduser(value)]
        elif isinstance(value, (list, tuple, set)):
            raise InputError(f"{name} takes one value; flags differ in how they list several, so write those as flags")
        else:
            words += [f"--{flag}", str(value)]
    return words
