"""A config with comments, written as YAML in which users' names and values stay text."""

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import yaml

_WIDTH = 100
_PLAIN = re.compile(r"\w[\w.-]*(:\d+)?", re.ASCII)
_VARIABLE = re.compile(r"\$(?=\{[A-Za-z_]\w*\})")

Scalar = str | int | bool


@dataclass(frozen=True)
class Setting:
    """One key of the config, with the reason that is written above it."""

    key: str
    value: "Scalar | Sequence[Scalar] | Sequence[Entry]"
    reason: str = ""


@dataclass(frozen=True)
class Item:
    """One entry of a list that has a reason for each."""

    value: str
    reason: str


@dataclass(frozen=True)
class Remark:
    """A comment that belongs to no setting."""

    text: str


Entry = Setting | Item | Remark
Entries = list[Entry]


def as_yaml(document: Entries) -> str:
    blocks = ("".join(f"{line}\n" for line in _lines([entry], "")) for entry in document)
    return "\n".join(blocks)


def _lines(entries: Iterable[Entry], indent: str) -> Iterator[str]:
    for entry in entries:
        yield from _comment(entry.text if isinstance(entry, Remark) else entry.reason, indent)
        match entry:
            case Item(value):
                yield f"{indent}- {_value(value)}"
            case Setting(key, [Setting() | Item() | Remark(), *_] as inner):
                yield f"{indent}{_text(key)}:"
                yield from _lines(cast(Entries, inner), f"{indent}  ")
            case Setting(key, value):
                yield f"{indent}{_text(key)}: {_value(value)}"


def _comment(text: str, indent: str) -> list[str]:
    text = "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
    lines = textwrap.wrap(text, _WIDTH - len(indent) - 2, break_on_hyphens=False)
    return [f"{indent}# {line}" for line in lines]


def _value(value: object) -> str:
    if isinstance(value, str):
        return _text(_VARIABLE.sub("$$", value))  # The loader fills in values, and not keys.
    if isinstance(value, Sequence):
        return f"[{', '.join(map(_value, value))}]"
    return str(value).lower()


def _text(text: str) -> str:
    """In quotes unless every reader of YAML takes it for this very text."""
    if _PLAIN.fullmatch(text) and yaml.safe_dump(text).startswith(text):
        return text
    return yaml.safe_dump(text, default_style='"', width=sys.maxsize, allow_unicode=True).strip()
