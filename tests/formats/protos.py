"""Two .proto files, as descriptors. One imports the other, and types of Google and Confluent."""

from confluent_kafka.schema_registry.confluent.type import decimal_pb2

from tests.formats.writers import Protos

SHOP = Protos(
    """
    name: "card.proto" package: "cards" syntax: "proto3"
    message_type { name: "Card" field { name: "country" number: 1 type: TYPE_STRING } }
    """,
    f'dependency: "{decimal_pb2.DESCRIPTOR.name}"'
    """
    name: "shop.proto" package: "shop" syntax: "proto3"
    dependency: ["card.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto"]
    enum_type { name: "Channel" value { name: "WEB" number: 0 } value { name: "TILL" number: 1 } }
    message_type {
      name: "Payment"
      field { name: "count" number: 1 type: TYPE_INT64 }
      field { name: "tip" number: 2 type: TYPE_DOUBLE oneof_index: 0 proto3_optional: true }
      field { name: "channel" number: 3 type_name: ".shop.Channel" }
      field { name: "card" number: 4 type_name: ".cards.Card" }
      field { name: "at" number: 5 type_name: ".google.protobuf.Timestamp" }
      field { name: "age" number: 6 type_name: ".google.protobuf.Int32Value" }
      field { name: "price" number: 7 type_name: ".confluent.type.Decimal" }
      field { name: "scores" number: 8 type: TYPE_FLOAT label: LABEL_REPEATED }
      field { name: "tags" number: 9 type_name: ".shop.Payment.TagsEntry" label: LABEL_REPEATED }
      field { name: "refunds" number: 10 type_name: ".shop.Payment" }
      oneof_decl { name: "_tip" }
      nested_type {
        name: "TagsEntry" options { map_entry: true }
        field { name: "key" number: 1 type: TYPE_INT32 }
        field { name: "value" number: 2 type: TYPE_BYTES }
      }
    }
    message_type {
      name: "Change"
      field { name: "after" number: 1 type_name: ".shop.Change.Value" }
      field { name: "op" number: 2 type: TYPE_STRING }
      nested_type { name: "Value" field { name: "x" number: 1 type: TYPE_UINT64 } }
    }
    """,
)
