"""Config values that are written with a unit or in parts."""

import re
from typing import Annotated

from pydantic import BeforeValidator, Field

_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*(ms|s|m|h|d|w)\s*")
_HOST = re.compile(r"\[?[\w.:%-]*\]?")  # none, a name, IPv4 or IPv6


def parse_duration(value: object) -> object:
    """Seconds in text such as `90s` or `1h30m`. A bare number is seconds."""
    if not isinstance(value, str) or re.fullmatch(r"\d+(\.\d+)?", value):
        return value
    parts = _DURATION_PART.findall(value)
    if not parts or _DURATION_PART.sub("", value).strip():
        raise ValueError("write a duration such as 500ms, 60s, 10m, 24h or 30d")
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts)


def format_duration(seconds: float) -> str:
    """In the largest unit, up to days, that gives a whole number: `9d`, `90m` or `0.5s`."""
    unit = next((one for one in "dhm" if seconds % _SECONDS_IN[one] == 0), "s")
    return f"{seconds / _SECONDS_IN[unit]:f}".rstrip("0").rstrip(".") + unit


def split_address(address: str, example_port: int = 9464) -> tuple[str, int]:
    """Host and port of `127.0.0.1:9464`, `[::1]:9464` or `:9464`."""
    host, colon, port = address.rpartition(":")
    if not (colon and _HOST.fullmatch(host) and port.isdecimal() and int(port) < 65_536):
        raise ValueError(f"write HOST:PORT, such as 127.0.0.1:{example_port}")
    return host.strip("[]") or "0.0.0.0", int(port)


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


Seconds = Annotated[float, BeforeValidator(parse_duration), Field(gt=0, allow_inf_nan=False)]
OneOrMore = BeforeValidator(_as_list)
