"""What all sections of the config have in common."""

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
