"""From a name such as `SEA(50)` to its stream."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from levbag_core.generators.hyperplane import hyperplane
from levbag_core.generators.join import join
from levbag_core.generators.led import led
from levbag_core.generators.payments import MOST_DAYS, Payments
from levbag_core.generators.rbf import rbf
from levbag_core.generators.sea import sea
from levbag_core.generators.stream import Stream

_CALL = re.compile(r"\s*([A-Za-z]+)\s*\((.*)\)\s*", re.DOTALL)
_JOIN = "JOIN(RBF(0,0),RBF(0,0),50000,1000)"
_MOST_JOINED = 100
_PAYMENTS = re.compile(r"\s*PAYMENTS\s*(?:\((.*)\)\s*)?", re.DOTALL | re.IGNORECASE)
_PAYMENTS_DAYS = 240


class _Generator(NamedTuple):
    """How to build one kind of synthetic stream, and how its name is written."""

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
    """Whether `text` is written like a generator, as `NAME(...)` or `PAYMENTS`, and not a file."""
    return text == "PAYMENTS" or _CALL.fullmatch(text) is not None


def open_generator(text: str, seed: int = 1) -> Stream | Payments:
    """Whichever generator `text` names. Raises ValueError if it names none."""
    if (call := _PAYMENTS.fullmatch(text)) is None:
        return open_stream(text, seed)
    _check(seed)
    days = str(_PAYMENTS_DAYS) if call[1] is None else call[1].strip()
    if not (re.fullmatch(r"[0-9]{1,9}", days) and 1 <= int(days) <= MOST_DAYS):
        raise ValueError(
            f"{text!r} needs a number of days from 1 to {MOST_DAYS}, as in PAYMENTS(50)"
        )
    return Payments(int(days), seed)


def open_stream(text: str, seed: int = 1) -> Stream:
    """One of the paper's streams, or a join of them. Raises ValueError if `text` names none."""
    call = _CALL.fullmatch(text)
    _check(seed)
    if _PAYMENTS.fullmatch(text):
        raise ValueError(
            "PAYMENTS can't be part of a JOIN, which would mix up its times. "
            "Its fraud changes by itself"
        )
    if joined := parse_join(text):
        before, after = map(open_stream, (joined.before, joined.after), part_seeds(seed))
        return join(before, after, joined.position, joined.width, seed)
    if call is None or call[1].upper() not in _GENERATORS:
        examples = ", ".join(generator.example for generator in _GENERATORS.values())
        raise ValueError(f"{text!r} is not a known generator: try {examples}, PAYMENTS, {_JOIN}")
    generator = _GENERATORS[call[1].upper()]
    try:
        numbers = [float(argument) for argument in call[2].split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != len(generator.parameters) or not all(map(math.isfinite, numbers)):
        wanted = " and the ".join(generator.parameters)
        raise ValueError(f"{text!r} needs a number for the {wanted}, as in {generator.example}")
    return generator.build(*numbers, seed=seed)


def _check(seed: int) -> None:
    if seed < 0:
        raise ValueError(f"the seed must be 0 or more, not {seed}")


class JoinCall(NamedTuple):
    """`JOIN(before,after,position,width)`, with its parts still as they were written."""

    before: str
    after: str
    position: float
    width: float


def parse_join(text: str) -> JoinCall | None:
    """None if `text` is not written like a join. Raises ValueError if it is a faulty one."""
    call = _CALL.fullmatch(text)
    if call is None or call[1].upper() != "JOIN":
        return None
    parts, depth = [""], 0
    for character in call[2]:
        depth += (character == "(") - (character == ")")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    try:
        before, after, *numbers = map(str.strip, parts)
        position, width = map(float, numbers)
    except ValueError:
        position = width = math.nan
    if not (math.isfinite(position + width) and before and after) or text.count("(") > _MOST_JOINED:
        raise ValueError(f"JOIN needs two sources, a position and a width, as in {_JOIN}")
    if position < 0 or width <= 0:
        raise ValueError("JOIN needs a position of 0 or more, and a width above 0")
    return JoinCall(before, after, position, width)


def part_seeds(seed: int) -> tuple[int, int]:
    """Each part of a join gets a seed of its own, so that a stream joined to its like drifts."""
    return 3 * seed + 1, 3 * seed + 2
