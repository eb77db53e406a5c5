"""The settings of `topics`."""

from typing import Annotated, Literal

from pydantic import Field

from levbag.config.section import ConfigSection
from levbag.config.units import OneOrMore

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]


class TopicsConfig(ConfigSection):
    """The topics that the service reads and writes."""

    events: Annotated[list[TopicName], OneOrMore] = []
    """The topics to read events from. An event may carry its label. Required, unless all events
    arrive over HTTP through `serve`."""
    labels: Annotated[list[TopicName], OneOrMore] = []
    """The topics to read late labels from. Each record holds an event's id and its label."""
    predictions: TopicName | None = None
    """The topic to write predictions to. By default `<name>-predictions`."""
    dead_letter: TopicName | None = None
    """The topic to write rejected records to. By default `<name>-dead-letter`."""
    start: Literal["earliest", "latest"] = "earliest"
    """Where to start reading a topic that this model has never read."""
    replication_factor: int | None = Field(default=None, ge=1, le=100)
    """The number of replicas of each topic that levbag creates. By default 3, or the broker's
    default if that is higher. With fewer than three brokers, the default is one replica on each
    broker."""
