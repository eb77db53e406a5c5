import json

import pytest

from levbag.batch.event import Event
from levbag.batch.refusals import BadEvent
from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag_core.encoding import limits


def decode(record, key=None, **config):
    value = record if isinstance(record, bytes) else json.dumps(record).encode()
    return Decoder(InputConfig(**config)).decode(value, key)


def test_features_are_nested_or_the_top_level_fields():
    expected = Event("p", {"x": 1.5}, "ok")
    assert decode({"id": "p", "features": {"x": 1.5}, "label": "ok", "trace": "t"}) == expected
    assert decode({"id": "p", "x": 1.5, "label": "ok"}) == expected


def test_objects_get_dotted_names_and_lists_indexed_ones():
    event = decode({"card": {"age": 3, "tags": [7, 8]}, "new": True})
    assert event.features == {"card.age": 3, "card.tags.0": 7, "card.tags.1": 8, "new": True}


def test_id_label_and_weight_follow_dotted_paths_and_never_become_features():
    record = {"meta": {"id": 7, "w": "2.5", "site": "a"}, "outcome.class": "bad"}
    event = decode(record, id="meta.id", label="outcome.class", weight="meta.w")
    assert event == Event(7, {"meta.site": "a"}, "bad", 2.5)


def test_a_field_called_weight_is_a_feature_unless_configured():
    assert decode({"weight": 80}) == Event(None, {"weight": 80})


def test_the_key_is_the_id_only_when_configured():
    assert decode({"x": 1}, b"customer").id is None
    assert decode({"x": 1}, b"customer", id="$key").id == "customer"


def test_ignored_and_unlisted_fields_are_dropped_before_any_limit_applies():
    record = {"x": 1, "user": {"email": "a@b", "age": 3}, "blob": list(range(10_000))}
    expected = {"x": 1, "user.age": 3}
    assert decode(record, ignore=["blob", "user.email"]).features == expected
    assert decode(record, features={"x": "number", "user.age": "number"}).features == expected


@pytest.mark.parametrize(
    ("label", "expected"),
    [(0, "0"), (False, "false"), (1.0, "1"), (" yes ", "yes"), (None, None), ("?", None)],
)
def test_labels_are_text_and_missing_markers_are_none(label, expected):
    assert decode({"label": label}).label == expected


def test_odd_floats_and_a_byte_order_mark_are_taken():
    event = decode(b'\xef\xbb\xbf{"a": NaN, "b": -Infinity, "c": "NaN \\" Infinity"}')
    assert event.features == {"a": None, "b": None, "c": 'NaN " Infinity'}


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (b"", "not_json"),
        (b'{"x": 1', "not_json"),
        (b'{"x": "\xff"}', "not_utf8"),
        (b"[1]", "not_an_object"),
        (b" " * (limits.RECORD_BYTES + 1), "too_large"),
        (b'{"a":' * 20 + b"1" + b"}" * 20, "too_deep"),
        (b"[" * 1_000_000, "too_deep"),
        (json.dumps({"x": [0] * (limits.FEATURES + 1)}).encode(), "too_many_features"),
        (b'{"a.b": 1, "a": {"b": 2}}', "bad_field_name"),
        (b'{"id": {"a": 1}}', "bad_id"),
        (b'{"label": [1]}', "bad_label"),
        (b'{"w": -1e13}', "bad_weight"),
        (b'{"w": "heavy"}', "bad_weight"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_record_is_refused_with_its_reason(value, reason):
    with pytest.raises(BadEvent) as raised:
        decode(value, weight="w")
    assert raised.value.reason == reason


def test_nested_features_may_be_named_from_the_root_and_may_hold_the_label():
    record = {"features": {"email": "a@b", "x": 1, "label": "ok"}}
    assert decode(record, ignore=["features.email"]) == Event(None, {"x": 1}, "ok")
    assert decode(record, features={"features.x": "number"}) == Event(None, {"x": 1}, "ok")


def test_roles_inside_features_never_leak_unless_declared_as_features():
    record = {"label": "a", "features": {"label": "b", "id": 7, "w": 2, "x": 1}}
    assert decode(record, weight="w") == Event(7, {"x": 1}, "a", 2.0)
    record = {"features": {"label": "sticker"}}
    assert decode(record, types={"label": "category"}) == Event(None, {"label": "sticker"})


def test_a_declared_field_beside_a_features_object_is_used():
    record = {"price": 1, "trace": "t", "features": {"pool": True}}
    assert decode(record, types={"price": "number"}).features == {"price": 1, "pool": True}


def test_text_cut_in_mid_emoji_is_taken():
    event = decode(rb'{"a": "\ud83d\ude00\ud83d", "b": "\\ud83d"}')
    assert event.features == {"a": "\U0001f600\ufffd", "b": "\\ud83d"}
