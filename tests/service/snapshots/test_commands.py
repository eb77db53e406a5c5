"""`levbag snapshot list` and `inspect`, and the store's URL. No broker is running for these."""

import json
import sys

import pytest
import yaml

from levbag.cli.main import main
from levbag.events.event import Event
from levbag.service.facts import Barrier, Blueprint, Cursor
from levbag.service.snapshots.shelf import FolderShelf
from levbag.service.snapshots.snapshot import SnapshotId, digest
from levbag.service.snapshots.store import SnapshotStore
from levbag.service.state import Champion, ReplicaState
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
    champion = Champion.after(Barrier("first start", Blueprint({"members": 2}, {}, 10)), None)
    for n in range(4):
        champion.learner.serve(Event(n, {"x": n, UNRULY: "red"}, UNRULY))
    return ReplicaState("journal", 7, Cursor(generation=3), champion).snapshot()


@pytest.fixture
def save(tmp_path):
    def save(snapshot):
        snapshot_id = SnapshotId.now("journal", snapshot.header.position)
        SnapshotStore(FolderShelf(tmp_path / "a folder" / "m")).save(snapshot_id, snapshot)
        return str(snapshot_id)

    return save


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


def test_a_wrong_id_or_a_newer_model_is_one_message(levbag, snapshot, save):
    snapshot.learner.meta["model"]["layout"] += 1
    newer = save(snapshot)
    for command, name, status, message in [
        ("inspect", "../m", 2, "is not a snapshot's id"),
        ("rollback", "latest", 2, "is not a snapshot's id"),
        ("inspect", f"{newer}0", 1, "There is no snapshot"),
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
