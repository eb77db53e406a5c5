import pytest

from levbag.errors import BadUsage
from levbag.models.artifact import open_trained, save_learner
from levbag.snapshots.snapshot import digest
from levbag_core import Classifier, archive
from tests.golden.make import SETS
from tests.support.pipeline import LocalPipeline


@pytest.fixture
def saved(tmp_path):
    trained = LocalPipeline(types={"zip": "category"}, missing=["-999"])
    trained.send(*({"x": n % 10, "zip": n % 3, "label": n % 10 > 4} for n in range(200)))
    save_learner(trained.learner, trained.input, tmp_path / "model")
    return trained, (tmp_path / "model").read_bytes()


def test_a_saved_learner_opens_as_it_was(saved):
    trained, data = saved
    opened = open_trained(data)
    assert (digest(opened.restore().export()), opened.input) == (trained.digest(), trained.input)


def test_a_snapshot_opens_as_its_champion():
    for file in SETS.glob("*/snapshots/*"):
        opened = open_trained(file.read_bytes()).restore()
        assert opened.learned >= 1500
        assert opened.feature_types["colour"] == "category"


def test_what_cannot_be_opened_is_refused_with_the_cause(saved, tmp_path):
    _, data = saved

    def changed(change):
        state = archive.unpack(data)
        change(state)
        return b"".join(archive.pack(state))

    Classifier(members=1).partial_fit([[0.0], [1.0]], ["a", "A"]).save(tmp_path / "cased")
    for wrong, cause in [
        (b"", "damaged"),
        (b"x,label\n1,a\n", "no saved model"),
        (data[:-9], "cut short"),
        (changed(lambda s: s.meta["trained"].update(format=99)), "newer levbag"),
        (changed(lambda s: s.meta["trained"]["input"].update(novelty=1)), "newer.*input.novelty"),
        (changed(lambda s: s.meta["learner"]["model"].update(layout=99)), "newer levbag"),
        (changed(lambda s: s.meta.pop("learner")), "holds no model"),
        (changed(lambda s: s.arrays.pop("schema")), "damaged"),
        ((tmp_path / "cased").read_bytes(), "classes 'a' and 'A' are one label"),
    ]:
        with pytest.raises(BadUsage, match=cause):
            open_trained(wrong).restore()
