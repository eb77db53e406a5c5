"""Avro, Protobuf and JSON Schema, and clients that are not ours."""
