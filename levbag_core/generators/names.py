"""From a name such as `SEA(50)` to its stream."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from levbag_core.generators.hyperplane import hyperplane
from levbag_core.generators.led import led
from levbag_core.generators.rbf import rbf
from levbag_core.generators.sea import sea
from levbag_core.generators.stream import Stream

_CALL = re.compile(r"\s*([A-Za-z]+)\s*\((.*)\)\s*", re.DOTALL)


class _Generator(NamedTuple):
    build: Callable[..., Stream]
    parameters: tuple[str, ...]
    example: str


_GENERATORS = {
    "SEA": _Generator(sea, ("width of drift",), "SEA(50)"),
    "HYP": _Generator(hyperplane, ("moving weights", "speed"), "HYP(10,0.001)"),
    "RBF": _Generator(rbf, ("moving centres", "speed"), "RBF(50,0.0001)"),
    "LED": _Generator(led, ("width of drift",), "LED(50000)"),
}


def is_generator(text: str) -> bool:
    """Whether `text` is written like a generator, `NAME(...)`, and not like a file's name."""
    return _CALL.fullmatch(text) is not None


def open_stream(text: str, seed: int = 1) -> Stream:
    """The stream that `text` names. Raises ValueError if it names none."""
    call = _CALL.fullmatch(text)
    if call is None or call[1].upper() not in _GENERATORS:
        examples = ", ".join(generator.example for generator in _GENERATORS.values())
        raise ValueError(f"{text!r} is not a known generator: try {examples}")
    generator = _GENERATORS[call[1].upper()]
    try:
        numbers = [float(argument) for argument in call[2].split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != len(generator.parameters) or not all(map(math.isfinite, numbers)):
        wanted = " and the ".join(generator.parameters)
        raise ValueError(f"{text!r} needs a number for the {wanted}, as in {generator.example}")
    if seed < 0:
        raise ValueError(f"the seed must be 0 or more, not {seed}")
    return generator.build(*numbers, seed=seed)
