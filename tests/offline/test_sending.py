import json
from types import SimpleNamespace

from levbag.config.input import InputConfig
from levbag.config.late_labels import LateLabelsConfig
from levbag.offline.decoding import SourceRecord
from levbag.offline.delay import LabelSplitter
from levbag.offline.rejections import Rejections
from levbag.offline.sending import LateLabels, Outgoing, Sender


def test_each_label_follows_so_many_events_later_and_the_rest_at_the_end():
    sent = []
    feed = SimpleNamespace(
        send=lambda _, value, timestamp: sent.append(json.loads(value)),
        wait=lambda _: 0,
        flush=lambda: 0,
    )
    labels = {1: "a", 2: None, 3: "c", 4: ["refused"], 5: "e"}
    rows = [
        SourceRecord(n, None, json.dumps({"id": n, "y": {"z": z}}).encode())
        for n, z in labels.items()
    ]
    splitter = LabelSplitter(InputConfig(label="y.z"), LateLabelsConfig(label="late"))
    Sender(feed, LateLabels(feed, splitter, delay=2), Rejections()).send(
        map(Outgoing, rows), rate=None
    )
    assert sent == [
        {"id": 1, "y": {}},
        {"id": 2, "y": {"z": None}},
        {"id": 3, "y": {}},
        {"id": 1, "late": "a"},
        {"id": 4, "y": {"z": ["refused"]}},
        {"id": 5, "y": {}},
        {"id": 3, "late": "c"},
        {"id": 5, "late": "e"},
    ]
