import subprocess
import sys

import msgspec
import pytest

from levbag.batch.events import EventBatch
from levbag.config.loading import load_config, load_sections, validate_config
from levbag.errors import BadUsage
from levbag.models.spec import ModelSpec
from levbag.offline.evaluation import Evaluation
from levbag.offline.source import open_source

BASE = {"name": "m", "kafka": {"bootstrap.servers": "127.0.0.1:1"}, "topics": {"events": ["e"]}}
URL = "http://127.0.0.1:2"


def with_input(**input):
    return validate_config(BASE | {"input": input})


def test_the_registry_is_no_part_of_what_is_stored():
    one = with_input(format="avro", schema_registry="http://me:hunter2@127.0.0.1:3")
    assert ModelSpec.of(one) == ModelSpec.of(with_input(format="avro", schema_registry=URL))
    assert b"registry" not in msgspec.json.encode(ModelSpec.of(one))
    assert ModelSpec.of(one).input_config.format == "avro"
    assert "hunter2" not in repr(one)


@pytest.mark.parametrize(
    ("input", "message"),
    [
        ({"format": "avro"}, "needs input.schema_registry"),
        ({"schema_registry": URL}, "needs an input.format"),
        ({"format": "avro", "schema_registry": "me:hunter2@host"}, "needs a url"),
        ({"schema_registry": {"url": URL, "basic.auth.userinfo": "hunter2"}}, "auth.user.info?"),
    ],
)
def test_a_mistake_is_named_and_its_value_is_not(input, message):
    with pytest.raises(BadUsage) as error:
        with_input(**input)
    assert message in str(error.value)
    assert "hunter2" not in str(error.value)


def test_the_environment_can_give_credentials(tmp_path, monkeypatch):
    path = tmp_path / "levbag.yaml"
    input = {"format": "avro", "schema_registry": {"url": URL}}
    path.write_bytes(msgspec.json.encode(BASE | {"input": input}))
    monkeypatch.setenv("LEVBAG_INPUT__SCHEMA_REGISTRY__BASIC_AUTH_USER_INFO", "me:pw")
    properties = load_config(path).input.schema_registry
    assert properties["basic.auth.user.info"].get_secret_value() == "me:pw"


def test_a_file_is_read_as_it_is_under_an_avro_config(tmp_path):
    (rows := tmp_path / "rows.csv").write_text("x,email,outcome\n1,a,yes\n2,b,no\n")
    (config := tmp_path / "levbag.yaml").write_text(
        "input: {format: avro, schema_registry: '${NOT_SET_HERE}', label: outcome, ignore: email}"
    )
    sections = load_sections(config, {})
    with open_source(str(rows), sections.input) as source:
        results = Evaluation(source, sections.model).results()
        events = EventBatch.concatenate([result.learned for result in results])
    assert (events.features.rows(), list(events.labels)) == ([{"x": 1}, {"x": 2}], ["yes", "no"])


def test_plain_json_imports_none_of_the_libraries():
    program = "import sys, levbag.cli.wiring, levbag.runtime.preflight; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "levbag.runtime.processor" in modules
    assert not modules & {"confluent_kafka.schema_registry", "fastavro", "google.protobuf"}
