"""`levbag snapshot list` and `inspect`, and the store's URL. No broker is running for these."""

import json
import sys

import numpy as np
import pytest
import yaml

from levbag.batch.event import Event
from levbag.batch.events import EventBatch
from levbag.cli import snapshot as commands
from levbag.cli.main import main
from levbag.journal.records import Barrier
from levbag.journal.state import ReplicaState, models_after
from levbag.models.spec import ModelSpec
from levbag.pipeline.pipeline import Pipeline
from levbag.snapshots.blob_store import FolderBlobStore
from levbag.snapshots.checkpoint import Checkpoint
from levbag.snapshots.snapshot import SnapshotId, digest
from levbag.snapshots.store import SnapshotStore
from levbag_core.model import LAYOUT_VERSION
from tests.support.ports import free_port

UNRULY = "\x1b[2J[bold]a\nb"


@pytest.fixture
def levbag(tmp_path, monkeypatch, capsys):
    def run(*arguments, url=None):
        config = {
            "name": "m",
            "kafka": {"bootstrap.servers": f"127.0.0.1:{free_port()}"},
            "topics": {"events": ["events"]},
            "snapshots": {"url": url or (tmp_path / "a folder").as_uri()},
        }
        (file := tmp_path / "levbag.yaml").write_text(yaml.safe_dump(config))
        monkeypatch.setattr(sys, "argv", ["levbag", *arguments, "--config", str(file)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def snapshot():
    models = models_after(Barrier("first start", ModelSpec({"members": 2}, {}, 10)), None)
    events = [Event(n, {"x": n, UNRULY: "red"}, UNRULY) for n in range(4)]
    list(Pipeline(models).process(EventBatch.from_events(events, np.arange(len(events)))))
    return ReplicaState("journal", 7, Checkpoint(generation=3), models).snapshot()


@pytest.fixture
def save(tmp_path):
    def save(snapshot):
        snapshot_id = SnapshotId.now("journal", snapshot.header.position)
        SnapshotStore(FolderBlobStore(tmp_path / "a folder" / "m")).save(snapshot_id, snapshot)
        return str(snapshot_id)

    return save


@pytest.mark.parametrize("url", ["a folder", "file://{}/a%20folder"])
def test_an_empty_list_says_where_it_looked(levbag, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    said = f"There are no snapshots in {tmp_path / 'a folder' / 'm'}.\n"
    assert levbag("snapshot", "list", url=url.format(tmp_path)) == (0, "", said)


def test_list_shows_the_newest_first(levbag, snapshot, save):
    assert levbag("snapshot", "list", "--json") == (0, "[]\n", "")
    older = save(snapshot)
    snapshot.header.position += 1
    newer = save(snapshot)
    rows = json.loads(levbag("snapshot", "list", "--json")[1])
    assert [row["id"] for row in rows] == [newer, older]
    lines = levbag("snapshot", "list")[1].splitlines()
    assert [line.split()[0] for line in lines] == ["ID", newer, older]


def test_inspect_shows_the_model_and_leaves_users_text_as_text(levbag, snapshot, save):
    name = save(snapshot)
    about = json.loads(levbag("snapshot", "inspect", name, "--json")[1])
    assert (about["generation"], about["learned"], about["classes"]) == (3, 4, [UNRULY])
    assert about["features"] == {"x": "number", UNRULY: "category"}
    assert (about["quality"]["accuracy"], about["config"]["model"]["members"]) == (0.75, 2)
    assert about["digest"] == digest(snapshot.learner)
    text = levbag("snapshot", "inspect", name)[1]
    assert "\x1b" not in text
    assert r"\x1b[2J[bold]a\nb" in text


def test_a_pin_is_shown_and_can_be_taken_off(levbag, snapshot, save):
    name = save(snapshot)

    def shown():
        (row,) = json.loads(levbag("snapshot", "list", "--json")[1])
        about = json.loads(levbag("snapshot", "inspect", name, "--json")[1])
        return row["pinned"], about["pinned"], levbag("snapshot", "list")[1].endswith("yes\n")

    for command in ("pin", "pin", "unpin", "unpin"):
        answer = json.loads(levbag("snapshot", command, name, "--json")[1])
        assert answer == {"snapshot": name, "pinned": command == "pin"}
        assert shown() == (command == "pin",) * 3


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ("yesterday", "is not a time"),
        ("", "is not a time"),
        ("2026-02-30T09:00:00Z", "is not a time"),
        ("03/01/2026", "is not a time"),
        ("2026-03-01T09:00:00", "has no time zone"),
        ("2026-03-01", "has no time zone"),
        ("9999-12-31T23:59:59-23:00", "is in the future"),
    ],
)
def test_a_time_that_is_impossible_ambiguous_or_to_come_is_refused(levbag, time, message):
    name = str(SnapshotId.now("journal", 1))
    code, out, err = levbag("snapshot", "rollback", name, "--drop-labels-since", time)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize(
    "time", ["2001-09-09T01:46:40Z", "20010909T014640Z", "2001-09-09 03:46:40.000+02:00"]
)
def test_a_time_may_be_as_listed_as_in_an_id_or_with_an_offset(time):
    assert commands._past_time(time) == 10**12


def test_a_wrong_id_or_a_newer_model_is_one_message(levbag, snapshot, save):
    snapshot.learner.meta["model"]["layout"] = LAYOUT_VERSION + 1
    newer = save(snapshot)
    for command, name, status, message in [
        ("inspect", "../m", 2, "is not a snapshot's id"),
        ("rollback", "latest", 2, "is not a snapshot's id"),
        ("inspect", f"{newer}0", 1, "There is no snapshot"),
        ("pin", "../m", 2, "is not a snapshot's id"),
        ("pin", f"{newer}0", 1, "There is no snapshot"),
        ("unpin", f"{newer}0", 1, "There is no snapshot"),
        ("inspect", newer, 1, "needs a newer levbag"),
    ]:
        code, out, err = levbag("snapshot", command, name)
        assert (code, out, err.count("\n")) == (status, "", 1)
        assert message in err


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("ftp://me:hush@127.0.0.1/x", "s3://, gs://, az:// or file://"),
        ("s3://me:hush@bucket/x", "takes no credentials"),
        ("az://container/x?sig=hush", "takes no credentials"),
        ("s3:/bucket", "should look like"),
        ("gs://", "should look like"),
        ("file://relative/folder", "should look like"),
    ],
)
def test_a_bad_url_is_refused_with_the_config_and_not_repeated(levbag, url, message):
    code, _, err = levbag("check", "--offline", url=url)
    assert code == 2
    assert "snapshots.url: " in err
    assert message in err
    assert "hush" not in err
