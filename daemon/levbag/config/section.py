"""What all sections of the config have in common."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

FieldPath = Annotated[str, Field(min_length=1)]


class ConfigSection(BaseModel):
    """The base of every section of the config. It can't change, and refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
    )


def feature_name(path: str) -> str:
    """A field inside a record's `features` object has the same name as one beside it."""
    return path.removeprefix("features.")


def with_parents(names: Iterable[str]) -> set[str]:
    """These dotted names, and those of the objects that they are in."""
    paths = [name.split(".") for name in names]
    return {".".join(path[: length + 1]) for path in paths for length in range(len(path))}
