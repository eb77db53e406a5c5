"""The settings of `output`."""

from typing import Annotated

from pydantic import Field, field_validator

from levbag.config.input import RecordFormat
from levbag.config.registry import RegistryProperties, is_schema_header
from levbag.config.section import ConfigSection, FieldPath
from levbag.config.units import OneOrMore
from levbag_core.encoding import limits


class OutputConfig(ConfigSection):
    """How a prediction is encoded, and what it holds besides its class and probabilities."""

    format: RecordFormat = "json"
    """How predictions are encoded. Every format except `json` needs a schema registry."""
    schema_registry: RegistryProperties | None = Field(default=None, exclude=True)
    """The registry that holds the predictions' schema. By default `input.schema_registry`."""
    include: Annotated[list[FieldPath], OneOrMore] = []
    """Fields to copy from each event into its prediction, where they appear under `input`."""
    headers: Annotated[list[Annotated[str, Field(min_length=1)]], OneOrMore] = []
    """The names of Kafka headers to copy from each event to its prediction."""
    reasons: int = Field(default=0, ge=0, le=limits.REASONS)
    """How many reasons each prediction lists. A reason is one of the features that most support the
    predicted class."""

    @field_validator("include")
    @classmethod
    def _check_paths_are_fields(cls, paths: list[str]) -> list[str]:
        if any(path.partition(".")[0] == "$key" for path in paths):
            raise ValueError("leave out $key: a prediction has its event's key already")
        return paths

    @field_validator("headers")
    @classmethod
    def _check_headers_name_no_schema(cls, names: list[str]) -> list[str]:
        for name in filter(is_schema_header, names):
            raise ValueError(
                f"leave out {name}: it names the event's schema, and consumers would read the "
                "prediction by that"
            )
        return names
