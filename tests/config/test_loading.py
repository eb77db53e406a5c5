import pytest

from levbag.config.kafka import reveal
from levbag.config.loading import load_config, load_sections, validate_config
from levbag.errors import BadUsage

MINIMAL = "name: fraud\nkafka: {bootstrap.servers: 127.0.0.1:1}\ntopics: {events: payments}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "levbag.yaml").write_text(text, encoding)
        return load_config(tmp_path / "levbag.yaml")

    return load


def test_three_keys_are_enough(load):
    config = load(MINIMAL)
    assert config.topics.events == ["payments"]
    assert config.predictions_topic == "fraud-predictions"
    assert config.dead_letter_topic == "fraud-dead-letter"
    assert (config.model.learner, config.model.members) == ("levbag", 25)


def test_a_misspelled_bootstrap_servers_is_pointed_out(load):
    with pytest.raises(BadUsage, match=r"is required.*is bootstrap\.server a misspelling"):
        load(MINIMAL.replace("servers", "server"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_load(load, encoding):
    assert load(MINIMAL.replace("\n", "\r\n"), encoding).name == "fraud"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("modle: {members: 3}", "modle: unknown key. Did you mean model?"),
        ("model: {member: 3}", "model.member: unknown key. Did you mean members?"),
        ("members: 3", "Did you mean model.members?"),
        ("model: {members: many}", "model.members: should be a valid integer"),
        ("model: {learner: levbg}", "did you mean 'levbag'?"),
        ("model: {experts: [trees, neighbours]}", "some of [trees, network, neighbors, boosted]"),
        ("model: {experts: 'trees,network'}", "a list in brackets"),
        ("challengers: {b: {learner: adaboost, experts: all}}", "adaboost has no use for it"),
        ("model: {max_memory: lots}", "is not a size"),
        ("snapshots: {every: soon}", "snapshots.every: write a duration"),
        ("http: {listen: everywhere}", "http.listen: write HOST:PORT"),
        ("input: {id: x, label: x}", "must be different fields"),
        ("input: {features: {x: float}}", "'time', 'text' or 'tags'"),
        ("input: {time: id}", "time must be another field than id"),
        ("input: {time: at, types: {at: number}}", "declare it as a time"),
        ("aggregates: {c: {over: 1d}}", "aggregates.c.by: "),
        ("aggregates: {c: {by: c}}", "aggregates.c.over: "),
        ("aggregates: {c: {by: [], over: 1d}}", "aggregates.c.by: "),
        ("aggregates: {c: {by: c, over: 1d, off: x}}", "c.off: unknown key. Did you mean of?"),
        ("aggregates: {c: {by: c, window: 1d}}", "The keys here are by, of, over."),
        ("aggregates: {c: {by: c, over: soon}}", "aggregates.c.over: write a duration"),
        ("aggregates: {c: {by: c, over: 0s}}", "aggregates.c.over: each span should be from 1ms"),
        ("aggregates: {c: {by: c, over: [1d, 24h]}}", "aggregates.c.over: has the same span twice"),
        (
            "aggregates: {c: {by: [c, features.c], over: 1d}}",
            "aggregates.c.by: names a field twice",
        ),
        ("aggregates: {c: {by: label, over: 1d}}", "aggregates.c: label is input.label"),
        ("aggregates: {c: {by: c, of: id, over: 1d}}", "aggregates.c: id is input.id"),
        (
            "aggregates: {a.b: {by: c, over: 1d}}",
            "aggregates.a.b: should be a short name with no dot",
        ),
        ("aggregates: [c]", "aggregates: should be a section"),
        ("aggregates_memory: 256", "aggregates_memory: give 64KiB to 1TiB, with a unit"),
        ("aggregates_memory: lots", "is not a size"),
        ("input: 3", "input: should be a section"),
        ("name: again", "line 4 is not valid YAML: the key name is given twice"),
        ("state_dir: ${NOT_SET_ANYWHERE}", "that environment variable is not set"),
    ],
)
def test_a_mistake_is_named(load, extra, message):
    with pytest.raises(BadUsage) as raised:
        load(MINIMAL + extra)
    assert message in str(raised.value)


def test_a_topic_has_one_use(load):
    with pytest.raises(BadUsage, match="payments has two uses"):
        load(MINIMAL.replace("payments", "payments, predictions: payments"))


def test_properties_that_the_guarantees_rest_on_are_refused(load):
    with pytest.raises(BadUsage, match=r"levbag sets isolation\.level itself"):
        load(MINIMAL.replace(":1}", ":1, isolation.level: read_uncommitted}"))


def test_the_environment_overrides_the_file(load, monkeypatch):
    monkeypatch.setenv("LEVBAG_MODEL__MEMBERS", "50")
    monkeypatch.setenv("LEVBAG_KAFKA__BOOTSTRAP_SERVERS", "127.0.0.1:2")
    monkeypatch.setenv("LEVBAG_TOPICS__EVENTS", "[a, b]")
    monkeypatch.setenv("LEVBAG_PORT", "tcp://127.0.0.1:9464")  # as Kubernetes sets for a Service
    config = load(MINIMAL + "model: {members: 3, seed: 7}")
    assert (config.model.members, config.model.seed) == (50, 7)
    assert reveal(config.kafka) == {"bootstrap.servers": "127.0.0.1:2"}
    assert config.topics.events == ["a", "b"]


def test_values_stay_as_written_and_secrets_stay_hidden(load, monkeypatch):
    monkeypatch.setenv("PASSWORD", "s3cret: #${x}")
    kafka = "kafka:\n  bootstrap.servers: h\n  sasl.username: 0123\n  sasl.password: ${PASSWORD}\n"
    config = load(f"name: a\ntopics: {{events: b}}\ninput: {{ignore: [no, on]}}\n{kafka}")
    assert reveal(config.kafka)["sasl.username"] == "0123"
    assert reveal(config.kafka)["sasl.password"] == "s3cret: #${x}"
    assert config.input.ignore == ["no", "on"]
    assert "s3cret" not in repr(config)


def test_a_syntax_error_does_not_quote_its_line(load):
    with pytest.raises(BadUsage, match="line 2") as raised:
        load("kafka:\n  sasl.password: s3cret: oops\n")
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(("text", "seconds"), [("500ms", 0.5), ("90", 90), ("1h30m", 5400)])
def test_durations_have_units(load, text, seconds):
    assert load(MINIMAL + f"snapshots: {{every: {text}}}").snapshots.every == seconds


def test_offline_commands_need_neither_a_broker_nor_its_secrets(tmp_path):
    (tmp_path / "c.yaml").write_text("kafka: {sasl.password: '${UNSET}'}\ninput: {label: y}")
    sections = load_sections(tmp_path / "c.yaml", {"members": "3"})
    assert (sections.input.label, sections.model.members) == ("y", 3)


def test_a_misspelled_variable_is_refused(load, monkeypatch):
    monkeypatch.setenv("LEVBAG_MODLE__MEMBERS", "3")
    with pytest.raises(BadUsage, match="LEVBAG_MODLE__MEMBERS names no section"):
        load(MINIMAL)


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ({"challengers": {"champion": {}}}, "uses the name champion"),
        ({"challengers": {"a/b": {}}}, "challengers.a/b: should be a short name"),
        ({"challengers": {"a": {"membres": 3}}}, r"challengers.a.membres: unknown.*mean members\?"),
        ({"challengers": {"learner": "levbag"}}, "challengers.learner: should be a section"),
        ({"output": {"reasons": 9}}, "output.reasons: should be less than or equal to 8"),
    ],
)
def test_challengers_and_reasons_that_cannot_be_are_refused(more, problem):
    least = {"name": "m", "kafka": {"bootstrap.servers": "k:1"}, "topics": {"events": "e"}}
    with pytest.raises(BadUsage, match=problem):
        validate_config(least | more)
