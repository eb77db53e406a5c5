"""The whole config file, and the rules that span its sections.

The docstring under each setting is its description in the reference (`make reference`) and in the
chart's values schema (`make schema`).
"""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from levbag.config.aggregates import (
    DEFAULT_MEMORY,
    AggregateConfig,
    AggregateName,
    AggregatesMemory,
    definitions,
)
from levbag.config.input import InputConfig
from levbag.config.kafka import KafkaProperties
from levbag.config.kafka_auth import KafkaAuthConfig
from levbag.config.late_labels import LateLabelsConfig
from levbag.config.observability import HttpConfig, LogConfig, MetricsConfig
from levbag.config.output import OutputConfig
from levbag.config.section import ConfigSection
from levbag.config.serve import ServeConfig
from levbag.config.snapshots import SnapshotsConfig
from levbag.config.topics import TopicsConfig
from levbag.config.units import split_address
from levbag_core.aggregates.layout import Definition
from levbag_core.features.input_rules import feature_name
from levbag_core.settings import Settings

Role = Literal["all", "learner", "scorer"]
CHAMPION = "champion"
FORMER = "former"  # the challenger that a champion becomes when another is promoted
CHALLENGER_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"
ChallengerName = Annotated[str, Field(pattern=CHALLENGER_NAME)]


class Sections(ConfigSection):
    """The sections of a config file that the offline commands use."""

    input: InputConfig = InputConfig()
    """How to read a record: its format, and which fields are the id, the label and features."""
    aggregates: dict[AggregateName, AggregateConfig] = Field(default={}, max_length=32)
    """Features computed from the history of a key, such as a customer. Give each aggregate a
    name."""
    aggregates_memory: AggregatesMemory = DEFAULT_MEMORY
    """The memory limit for all aggregates together. At the limit, the keys that were seen least
    recently are dropped."""
    output: OutputConfig = OutputConfig()
    """The format of predictions, and extra fields to put in them."""
    model: Settings = Settings()
    """The learning algorithm and its settings."""
    late_labels: LateLabelsConfig | None = None
    """How to join events with labels that arrive later. The join is on if this section or
    `topics.labels` is set."""

    @model_validator(mode="after")
    def _check_aggregates_read_features(self) -> Self:
        input = self.input
        roles = {input.id: "id", input.label: "label", input.weight: "weight"}
        for name, one in self.aggregates.items():
            for field in (*one.by, *one.of):
                if role := roles.get(field) or roles.get(feature_name(field)):
                    raise ValueError(f"aggregates.{name}: {field} is input.{role}: use another")
        return self

    @property
    def definitions(self) -> tuple[Definition, ...]:
        """`aggregates`, as the core takes them."""
        return definitions(self.aggregates)


class Destination(ConfigSection):
    """The sections that tell `produce` which cluster and topics to send to."""

    kafka: KafkaProperties | None = None
    kafka_auth: KafkaAuthConfig = KafkaAuthConfig()
    topics: TopicsConfig | None = None


class Config(Sections):
    """The service's whole config file."""

    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,199}$")
    """The model's name. The names of its consumer groups, transactional id and internal topics are
    derived from it, so a new name starts a new model."""
    role: Role = "all"
    """What this replica does. `all` predicts and learns. To scale out, run a `learner`, which
    learns, and several replicas as `scorer`, which only predict."""
    kafka: KafkaProperties
    """librdkafka properties for all of the service's clients. `bootstrap.servers` is required."""
    kafka_auth: KafkaAuthConfig = KafkaAuthConfig()
    """Ways to log in to Kafka that librdkafka's properties don't cover."""
    topics: TopicsConfig
    """The topics to read and write."""
    challengers: dict[ChallengerName, Settings] = {}
    """Extra models that learn from the same events, so that you can compare them with the model
    being served. Give each a name, and any of the keys of `model`."""
    state_dir: Path = Path("state")
    """A folder on local disk for this replica's state. Replicas must not share one."""
    snapshots: SnapshotsConfig = SnapshotsConfig()
    """Where and how often to save the model, and how many saved copies to keep."""
    metrics: MetricsConfig = MetricsConfig()
    """How the model's quality is measured."""
    serve: ServeConfig | None = None
    """Serve predictions over HTTP, at `POST /v1/predict`. This is off unless the section has a
    key."""
    http: HttpConfig = HttpConfig()
    """The HTTP server for metrics, health probes and status."""
    log: LogConfig = LogConfig()
    """The level and format of the log."""

    @field_validator("challengers", mode="before")
    @classmethod
    def _fill_empty_challengers(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        return {name: {} if section is None else section for name, section in given.items()}

    @model_validator(mode="after")
    def _check_challengers(self) -> Self:
        if taken := sorted(self.challengers.keys() & {CHAMPION, FORMER}):
            raise ValueError(f"challengers: levbag uses the name {taken[0]} itself: choose another")
        return self

    @model_validator(mode="after")
    def _check_events_have_a_way_in(self) -> Self:
        if not self.topics.events and self.serve is None:
            raise ValueError("topics.events is required, unless all events come through `serve`")
        return self

    @model_validator(mode="after")
    def _check_topics_have_one_use(self) -> Self:
        topics = [*self.input_topics, self.predictions_topic, self.dead_letter_topic]
        topics += [self.journal_topic, self.control_topic, self.handover_topic]
        for topic in topics:
            if topics.count(topic) > 1:
                raise ValueError(f"the topic {topic} has two uses: give each a topic of its own")
        return self

    @model_validator(mode="after")
    def _check_join_has_an_id(self) -> Self:
        if self.join is not None and self.input.id is None:
            raise ValueError("late labels are joined by id: set input.id")
        return self

    @model_validator(mode="after")
    def _check_formats_have_a_registry(self) -> Self:
        input, output = self.input, self.output
        if input.format != "json" and input.schema_registry is None:
            raise ValueError(f"input.format {input.format} needs input.schema_registry")
        is_shared = output.format != "json" and output.schema_registry is None
        if is_shared and input.schema_registry is None:
            raise ValueError(f"output.format {output.format} needs output.schema_registry")
        if input.format == "json" and input.schema_registry is not None and not is_shared:
            raise ValueError(
                "input.schema_registry needs an input.format of avro, protobuf or json-schema"
            )
        if output.format == "json" and output.schema_registry is not None:
            raise ValueError(
                "output.schema_registry needs an output.format of avro, protobuf or json-schema"
            )
        return self

    @model_validator(mode="after")
    def _check_servers_have_a_port_each(self) -> Self:
        if self.serve is None or self.http.listen is None:
            return self
        (host, port), (other, its_port) = map(split_address, (self.serve.listen, self.http.listen))
        if 0 < port == its_port and (host == other or {host, other} & {"0.0.0.0", "::"}):
            raise ValueError(
                f"requests and metrics can't share the port {port}: change serve.listen or "
                "http.listen"
            )
        return self

    @model_validator(mode="after")
    def _check_token_is_not_copied(self) -> Self:
        if self.serve is not None and "authorization" in map(str.lower, self.output.headers):
            raise ValueError(
                "output.headers: leave out Authorization, or each request's token would be "
                "published with its prediction"
            )
        return self

    @property
    def input_topics(self) -> list[str]:
        return self.topics.events + self.topics.labels

    @property
    def join(self) -> LateLabelsConfig | None:
        """How events wait for labels; None if they don't."""
        return self.late_labels or (LateLabelsConfig() if self.topics.labels else None)

    @property
    def label_input(self) -> InputConfig:
        """How the labels topics are read."""
        paths = self.late_labels.model_dump(include={"id", "label"}) if self.late_labels else {}
        return self.input.model_copy(update={key: path for key, path in paths.items() if path})

    @property
    def predictions_topic(self) -> str:
        return self.topics.predictions or f"{self.name}-predictions"

    @property
    def dead_letter_topic(self) -> str:
        return self.topics.dead_letter or f"{self.name}-dead-letter"

    @property
    def journal_topic(self) -> str:
        return f"{self.name}-journal"

    @property
    def control_topic(self) -> str:
        return f"{self.name}-control"

    @property
    def handover_topic(self) -> str:
        return f"{self.name}-handover"

    @property
    def leader_group(self) -> str:
        return f"{self.name}-leader"

    @property
    def snapshots_url(self) -> str:
        return self.snapshots.url or str(self.state_dir / "snapshots")
