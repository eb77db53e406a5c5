"""The settings of `metrics`, `http` and `log`."""

from typing import Literal

from pydantic import Field, field_validator

from levbag.config.section import ConfigSection, FieldPath
from levbag.config.units import split_address


class MetricsConfig(ConfigSection):
    """How the model's quality is measured."""

    window: int = Field(default=1000, ge=1, le=1_000_000)
    """How many of the latest labeled predictions are used to compute accuracy and the other quality
    metrics."""
    by: FieldPath | None = None
    """An event field to break the quality metrics down by. Each of the field's 20 most common
    values gets its own metrics."""

    @field_validator("by")
    @classmethod
    def _check_path_is_a_field(cls, path: str | None) -> str | None:
        if path is not None and path.partition(".")[0] == "$key":
            raise ValueError("name a field of the event: the record's key can't be used here")
        return path


class HttpConfig(ConfigSection):
    """The server of the metrics, probes and status."""

    listen: str | None = "127.0.0.1:9464"
    """The `HOST:PORT` for `/metrics`, `/healthz`, `/readyz` and `/status`. Set `null` to turn them
    off."""

    @field_validator("listen")
    @classmethod
    def _check_address(cls, listen: str | None) -> str | None:
        if listen is not None:
            split_address(listen)
        return listen


class LogConfig(ConfigSection):
    """What is logged, and in which form."""

    level: Literal["debug", "info", "warning", "error"] = "info"
    """The lowest severity to log. `debug` includes librdkafka's own messages."""
    format: Literal["auto", "json", "text"] = "auto"
    """The format of log lines. `auto` writes text to a terminal, and JSON anywhere else."""
