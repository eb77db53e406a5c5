"""Every setting, declared once. docs/reference/configuration.md is tested against these models."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from levbag.config.aggregates import (
    DEFAULT_MEMORY,
    AggregateConfig,
    AggregateName,
    AggregatesMemory,
    definitions,
)
from levbag.config.kafka import KafkaProperties
from levbag.config.registry import RegistryProperties, is_schema_header
from levbag.config.section import ConfigSection, FieldPath
from levbag.config.serve import ServeConfig
from levbag.config.storage import StorageUrl
from levbag.config.units import OneOrMore, Seconds, split_address
from levbag_core.aggregates.layout import Definition
from levbag_core.encoding import limits
from levbag_core.encoding.values import FeatureType, spoken
from levbag_core.features.input_rules import InputRules, feature_name
from levbag_core.settings import Settings

Role = Literal["all", "learner", "scorer"]
RecordFormat = Literal["json", "avro", "protobuf", "json-schema"]
TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
CHAMPION = "champion"
FORMER = "former"  # the challenger that a champion becomes when another is promoted
CHALLENGER_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"
ChallengerName = Annotated[str, Field(pattern=CHALLENGER_NAME)]


def _is_unset(value: object) -> bool:
    """Such a setting is left out of what is stored, which release 0.1 can then still open."""
    return value is None


class TopicsConfig(ConfigSection):
    """The topics that the service reads and writes."""

    events: Annotated[list[TopicName], OneOrMore] = []
    """Topics of events, with or without a label. With `serve` there may be none."""
    labels: Annotated[list[TopicName], OneOrMore] = []
    """Topics of ids and labels, which arrive later than their events."""
    predictions: TopicName | None = None
    """Where predictions go. By default `<name>-predictions`."""
    dead_letter: TopicName | None = None
    """Where refused records go. By default `<name>-dead-letter`."""
    start: Literal["earliest", "latest"] = "earliest"
    """Where to begin in a topic that this model has never read."""
    replication_factor: int | None = Field(default=None, ge=1, le=100)
    """Of the topics that levbag creates: by default 3, or the broker's default if higher."""


class MskIamConfig(ConfigSection):
    """How to log in to Amazon MSK with IAM."""

    region: str = Field(pattern=r"^[a-z]{2,}(-[a-z]+)+-[0-9]+$")
    """The cluster's AWS region, such as eu-west-1."""


class KafkaAuthConfig(ConfigSection):
    """Logins that need more than librdkafka's properties."""

    aws_msk_iam: MskIamConfig | None = None
    """Log in to Amazon MSK with the process's AWS identity. Needs the extra levbag[aws]."""


class InputConfig(ConfigSection, InputRules):
    """How a record becomes an event: its format, and which field is which."""

    format: RecordFormat = "json"
    """How records are encoded. All but `json` need `schema_registry`."""
    # Left out of every dump, so that it reaches no journal, snapshot or terminal.
    schema_registry: RegistryProperties | None = Field(default=None, exclude=True)
    """The registry's URL, credentials and TLS files."""
    envelope: Literal["connect", "debezium"] | None = None
    """What is wrapped around each row. Paths start inside it."""
    id: FieldPath | None = "id"
    """The field that identifies an event: a dotted path, or `$key` for the record's key."""
    label: FieldPath = "label"
    """The field that holds the class."""
    weight: FieldPath | None = None
    """The field that holds an example's weight. Without it, every example weighs 1."""
    time: FieldPath | None = Field(default=None, exclude_if=_is_unset)
    """The field that says when an event happened. Without it, the record's timestamp does."""
    day_first: bool | None = Field(default=None, exclude_if=_is_unset)
    """Whether 03/04/2026 is the 3rd of April. Without it, such a date is refused."""
    features: dict[str, FeatureType] | None = Field(default=None, min_length=1)
    """The only fields to learn from, with their types. Omit it to use every field."""
    types: dict[str, FeatureType] = {}
    """Types of some fields, where the others are still to be used and inferred."""
    ignore: Annotated[list[str], OneOrMore] = []
    """Fields to leave out, with all that is nested in them. They never reach the journal."""
    missing: Annotated[list[str], OneOrMore] = []
    """More values that mean "missing", such as -999."""
    wrong_type: Literal["dead-letter", "missing"] = "dead-letter"
    """What text in a number's place becomes."""

    @model_validator(mode="after")
    def _check_fields_have_one_use(self) -> Self:
        roles = [path for path in (self.id, self.label, self.weight) if path is not None]
        if len(set(roles)) < len(roles):
            raise ValueError("id, label and weight must be different fields")
        if self.time in roles:
            raise ValueError("time must be another field than id, label and weight")
        if self.time and (kind := self.declared.get(feature_name(self.time), "time")) != "time":
            raise ValueError(
                f"the field in time is declared as {spoken(kind)}: declare it as a time"
            )
        if self.features and self.types:
            raise ValueError("features already gives every type: move the entries of types there")
        return self


class OutputConfig(ConfigSection):
    """How a prediction is encoded, and what it holds besides its class and probabilities."""

    format: RecordFormat = "json"
    """How predictions are encoded. All but `json` need a schema registry."""
    schema_registry: RegistryProperties | None = Field(default=None, exclude=True)
    """The registry for the predictions' schema. By default `input.schema_registry`."""
    include: Annotated[list[FieldPath], OneOrMore] = []
    """The event's fields to copy under `input` in its prediction, as dotted paths."""
    headers: Annotated[list[Annotated[str, Field(min_length=1)]], OneOrMore] = []
    """The names of the headers to copy from the event's record to the prediction's."""
    reasons: int = Field(default=0, ge=0, le=limits.REASONS)
    """How many of the features that most speak for its class each prediction names."""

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


class LateLabelsConfig(ConfigSection):
    """How events wait for labels that come later."""

    max_wait: Seconds = Field(default=86_400, le=10 * 365 * 86_400)
    """How long an event waits for its label, and a label for its event."""
    default_label: str | None = None
    """The label of an event that gets none. With it, every event is learned at its deadline."""
    keep: Literal["first", "last"] = "first"
    """Which of an id's labels counts. With `last`, a later label corrects an earlier one."""
    inline: bool = False
    """Whether a labeled record on an events topic is only a late label, and gets no prediction."""
    id: FieldPath | None = None
    """The id's field on the labels topics. By default `input.id`."""
    label: FieldPath | None = None
    """The label's field on the labels topics. By default `input.label`."""
    time: FieldPath | None = None
    """In a file of history, the field that says when the label became known. Topics need none."""
    max_waiting: int | None = Field(default=None, ge=1)
    """The most events and labels that may wait. Without it, the disk is the limit."""
    when_full: Literal["stop", "evict"] = "stop"
    """What to do at `max_waiting`: stop, or drop and count those nearest their deadline."""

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


class SnapshotsConfig(ConfigSection):
    """Where snapshots go, how often they are taken, and how many are kept."""

    url: StorageUrl | None = None
    """A folder, or an s3://, gs:// or az:// URL. By default `<state_dir>/snapshots`."""
    options: dict[str, SecretStr] = {}
    """A bucket's endpoint, region or credentials, where the environment doesn't give them."""
    every: Seconds = 60
    """Time between snapshots, while the journal grows."""
    keep: int = Field(default=5, ge=2)
    """How many recent snapshots to keep."""
    keep_hourly: int = Field(default=24, ge=0)
    """For how many hours to keep the first snapshot of each, as a model to roll back to."""
    keep_daily: int = Field(default=7, ge=0)
    """For how many days to keep the first snapshot of each."""


class MetricsConfig(ConfigSection):
    """How the model's quality is measured."""

    window: int = Field(default=1000, ge=1, le=1_000_000)
    """How many of the latest labeled predictions the quality figures cover."""
    by: FieldPath | None = None
    """A field of the events. Each of its commonest values gets quality figures of its own."""

    @field_validator("by")
    @classmethod
    def _check_path_is_a_field(cls, path: str | None) -> str | None:
        if path is not None and path.partition(".")[0] == "$key":
            raise ValueError("name a field of the event: the record's key can't be used here")
        return path


class HttpConfig(ConfigSection):
    """The server of the metrics, probes and status."""

    listen: str | None = "127.0.0.1:9464"
    """Address of the metrics, probes and status. `null` turns them off."""

    @field_validator("listen")
    @classmethod
    def _check_address(cls, listen: str | None) -> str | None:
        if listen is not None:
            split_address(listen)
        return listen


class LogConfig(ConfigSection):
    """What is logged, and in which form."""

    level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe level to show."""
    format: Literal["auto", "json", "text"] = "auto"
    """`auto` is text on a terminal and JSON lines elsewhere."""


class Sections(ConfigSection):
    """The sections of a config file that the offline commands use."""

    input: InputConfig = InputConfig()
    aggregates: dict[AggregateName, AggregateConfig] = Field(default={}, max_length=32)
    """By name, the histories that become features. Each has `by`, `of` and `over`."""
    aggregates_memory: AggregatesMemory = DEFAULT_MEMORY
    """The most that all aggregates may take together. The keys unseen for longest make room."""
    output: OutputConfig = OutputConfig()
    model: Settings = Settings()
    late_labels: LateLabelsConfig | None = None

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
    """Names the consumer groups, the transactional id and the internal topics."""
    role: Role = "all"
    """What this replica does. `all` predicts and learns, and the other two share that out."""
    kafka: KafkaProperties
    """Any librdkafka property, except those that the guarantees rest on."""
    kafka_auth: KafkaAuthConfig = KafkaAuthConfig()
    """Logins that need more than librdkafka's properties."""
    topics: TopicsConfig
    challengers: dict[ChallengerName, Settings] = {}
    """By name, models that learn in the shadow. Each takes the keys of `model`."""
    state_dir: Path = Path("state")
    """A folder on local disk, for this replica alone."""
    snapshots: SnapshotsConfig = SnapshotsConfig()
    metrics: MetricsConfig = MetricsConfig()
    serve: ServeConfig | None = None
    """Answers `POST /v1/predict`. It is off unless given."""
    http: HttpConfig = HttpConfig()
    log: LogConfig = LogConfig()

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
