"""Turns pydantic's findings into lines that name the key and the cure, and never the value."""

import dataclasses
import difflib
import typing
from collections.abc import Iterator

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from levbag.config.aggregates import AggregateConfig


def describe(error: ValidationError, root: type[BaseModel]) -> str:
    return "\n".join(f"  {_describe_one(found, root)}" for found in error.errors())


def keys_of(section: object, prefix: str = "") -> Iterator[str]:
    """The dotted name of every section and setting under `section`."""
    if typing.get_origin(section) is dict:
        return  # Its keys are the user's.
    for candidate in (section, *typing.get_args(section)):
        for name, annotation in _fields_of(candidate).items():
            yield prefix + name
            yield from keys_of(annotation, f"{prefix}{name}.")


def _fields_of(section: object) -> dict[str, object]:
    if isinstance(section, type) and issubclass(section, BaseModel):
        return {name: field.annotation for name, field in section.model_fields.items()}
    if dataclasses.is_dataclass(section):
        return {field.name: field.type for field in dataclasses.fields(section)}
    return {}


def _describe_one(found: ErrorDetails, root: type[BaseModel]) -> str:
    key = ".".join(str(step) for step in found["loc"] if step != "[key]")
    match found["type"]:
        case "extra_forbidden" | "unexpected_keyword_argument":
            problem = f"unknown key. {_suggest_for(found['loc'], root)}"
        case "missing":
            problem = "this key is required"
        case "model_type" | "dataclass_type" | "dict_type":
            problem = "should be a section of keys and values"
        case "string_pattern_mismatch" if found["loc"][0] == "aggregates":
            problem = "should be a short name with no dot and no space"
        case "string_pattern_mismatch":
            problem = "should be a short name of letters, digits, '.', '_' and '-'"
        case _:
            problem = found["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{key}: {problem}" if key else problem


def _suggest_for(path: tuple[int | str, ...], root: type[BaseModel]) -> str:
    """Under `challengers` and `aggregates`, a name of the user's comes before the keys."""
    match path:
        case ["challengers", _, key, *_]:
            return _suggest(f"model.{key}", list(keys_of(root)))
        case ["aggregates", _, key]:
            return _suggest(str(key), list(keys_of(AggregateConfig)))
    return _suggest(".".join(map(str, path)), list(keys_of(root)))


def _suggest(key: str, known: list[str]) -> str:
    section, _, name = key.rpartition(".")
    siblings = {path.rpartition(".")[2] for path in known if path.rpartition(".")[0] == section}
    elsewhere = [path for path in known if path.rpartition(".")[2] == name]
    if nearest := difflib.get_close_matches(name, siblings, n=1, cutoff=0.7) or elsewhere:
        return f"Did you mean {nearest[0]}?"
    return f"The keys here are {', '.join(sorted(siblings))}."
