"""The settings of `late_labels`."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from levbag.config.section import ConfigSection, FieldPath
from levbag.config.units import Seconds


class LateLabelsConfig(ConfigSection):
    """How events wait for labels that come later."""

    max_wait: Seconds = Field(default=86_400, le=10 * 365 * 86_400)
    """How long an event waits for its label. A label that arrives first waits equally long for its
    event."""
    default_label: str | None = None
    """The label to learn for an event that gets none within `max_wait`. If this is set, every event
    is learned only when its `max_wait` ends. Otherwise an event with no label is dropped."""
    keep: Literal["first", "last"] = "first"
    """Which label to learn if an event gets several. With `last`, a later label corrects an earlier
    one. `last` needs `default_label`."""
    inline: bool = False
    """Treat a labeled record on an events topic as a late label only, and make no prediction for
    it."""
    id: FieldPath | None = None
    """The field that holds the event's id on the labels topics. By default `input.id`."""
    label: FieldPath | None = None
    """The field that holds the label on the labels topics. By default `input.label`."""
    time: FieldPath | None = None
    """The field of a history file that says when each label became known. The service doesn't use
    this setting."""
    max_waiting: int | None = Field(default=None, ge=1)
    """The maximum number of waiting events and labels. By default only disk space limits them."""
    when_full: Literal["stop", "evict"] = "stop"
    """What to do when `max_waiting` is reached. `stop` stops the service. `evict` drops and counts
    the events and labels that are nearest their deadline."""

    @field_validator("default_label")
    @classmethod
    def _check_default_label(cls, label: str | None) -> str | None:
        if label is not None and not 0 < len(label.strip()) <= 80:
            raise ValueError("should be a class name of 1 to 80 characters")
        return label and label.strip()

    @model_validator(mode="after")
    def _check_eviction_has_a_cap(self) -> Self:
        if self.when_full == "evict" and self.max_waiting is None:
            raise ValueError("when_full: evict needs max_waiting")
        return self

    @model_validator(mode="after")
    def _check_corrections_have_time_to_come(self) -> Self:
        if self.keep == "last" and self.default_label is None:
            raise ValueError(
                "keep: last needs default_label. Without one a label is learned as soon as it "
                "comes, and can't be corrected: set default_label, or remove keep"
            )
        return self
