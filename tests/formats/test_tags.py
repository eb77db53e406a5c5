"""Lists and maps of the registry's formats, declared as tags."""

import pytest

from levbag_core.encoding.tags import tags_of
from tests.formats.writers import Protos, avro_record, reader

POST = Protos(
    """
    name: "post.proto" package: "blog" syntax: "proto3"
    message_type {
      name: "Post"
      field { name: "topics" number: 1 type: TYPE_STRING label: LABEL_REPEATED }
      field { name: "votes" number: 2 type_name: ".blog.Post.VotesEntry" label: LABEL_REPEATED }
      nested_type {
        name: "VotesEntry" options { map_entry: true }
        field { name: "key" number: 1 type: TYPE_STRING }
        field { name: "value" number: 2 type: TYPE_INT64 }
      }
    }
    """
)["blog.Post"]
AVRO = avro_record(
    "Post", topics={"type": "array", "items": "string"}, votes={"type": "map", "values": "long"}
)
ROW = {"topics": ["new york", "é"], "votes": {"up": 3, "down": 0}}


@pytest.mark.parametrize("format", ["avro", "protobuf"])
def test_a_list_and_a_map_are_each_one_feature(registry, writers, format):
    record = writers.avro(AVRO)(ROW) if format == "avro" else writers.protobuf(POST)(POST(**ROW))
    features = reader(registry.url, format, types=dict.fromkeys(ROW, "tags"))(record).features
    tags = {name: tags_of(value) for name, value in features.items()}
    assert tags == {"topics": {"new york": 1, "é": 1}, "votes": {"up": 3}}
