"""Challengers through swaps and replays. The journal is a list here; see also test_challengers."""

import errno
import mmap

import msgspec
import pytest

from levbag.batch.event import Event
from levbag.config.loading import validate_config
from levbag.control.lifecycle import ModelLifecycle
from levbag.errors import BadUsage, Failure
from levbag.journal.records import Learned
from levbag.snapshots.description import contents
from levbag.snapshots.snapshot import SnapshotId, digest
from levbag_core.model import Model
from levbag_core.settings import Settings
from tests.service.pair import BAG, BASE, MODEL, TREE, Pair, events, trained


@pytest.fixture
def pair(tmp_path):
    return Pair(tmp_path)


@pytest.mark.parametrize("rival", [TREE, {"learner": "regularized-boosting", "members": 3}])
def test_a_challenger_is_what_it_would_be_as_champion_and_changes_no_answer(tmp_path, rival):
    def run(name, **sections):
        pair = Pair(tmp_path / name)
        pair.start(**sections)
        served = pair.feed(events(range(150)))
        held = pair.hold(range(150, 300))
        served += pair.feed(events(range(300, 350)))
        pair.reveal(held)
        return pair, [event.served.prediction == event.label for event in served + held]

    both, right = run("both", challengers={"tree": rival})
    alone, right_alone = run("alone")
    tree, right_tree = run("tree", model=rival)
    challenger = both.state.models.challengers["tree"]
    assert (digest(both.champion.export()), right) == (digest(alone.champion.export()), right_alone)
    assert digest(challenger.learner.export()) == digest(tree.champion.export())
    assert right != right_tree
    mean, margin = challenger.pairs.differences()["accuracy"]
    assert (mean, margin > 0) == (pytest.approx((sum(right_tree) - sum(right)) / 350), True)
    losses = (one.champion.quality.summary().log_loss for one in (tree, alone))
    assert challenger.pairs.differences()["log_loss"].mean == pytest.approx(
        next(losses) - next(losses)
    )


def test_a_label_may_come_before_its_event_is_flushed(pair):
    pair.start(challengers={"tree": TREE})
    batch, pupil = list(events(range(200))), pair.state.models.pupil
    labels = [event.label for event in batch]
    for event in batch:
        event.label = None
        pupil.serve(event)
        if event.id >= 3:
            batch[event.id - 3].label = labels[event.id - 3]
            pupil.learn(batch[event.id - 3])
    pupil.flush()
    pair.commit(Learned(batch[:-3]))
    assert len(pair.state.models.challengers["tree"].pairs) == 197


def test_challengers_come_change_and_go_without_touching_the_champion(pair):
    pair.start(challengers={"tree": TREE, "bag": BAG, "gone": BAG})
    pair.feed(events(range(200)))
    held, before = pair.hold(range(200, 250)), digest(pair.champion.export())
    changed = {"tree": TREE | {"grace_period": 50}, "bag": BAG | {"members": 2}, "new": TREE}
    barrier = pair.start(challengers=changed)
    assert (digest(pair.champion.export()), pair.state.checkpoint.generation) == (before, 1)
    assert pair.learned() == {"tree": 200, "bag": 0, "new": 0}
    about = contents(SnapshotId.parse(barrier.snapshot), pair.store.load(barrier.snapshot))
    assert (about["generation"], about["challengers"]["tree"]["learned"]) == (1, 200)

    pair.reveal(held)  # They learn from these, but aren't scored on their namesakes' answers.
    pair.feed(events(range(250, 260)))
    assert pair.learned() == {"tree": 260, "bag": 60, "new": 60}
    for one in pair.state.models.challengers.values():
        assert len(one.pairs) == one.learner.quality.summary().count == 10
    assert pair.start(challengers=changed) is None
    pair.start()
    assert (pair.learned(), pair.champion.learned, pair.state.checkpoint.generation) == ({}, 260, 1)


def test_a_challenger_without_room_holds_nothing_up(pair):
    pair.start(challengers={"tiny": TREE | {"max_memory": "64KiB"}})
    wide = [Event(n, {f"f{i}": 1.0 for i in range(20)}, f"c{n}") for n in range(300)]
    pair.feed(wide)
    tiny = pair.state.models.challengers["tiny"]
    assert pair.champion.learned == 300 == tiny.learner.learned + tiny.standing.unlearned
    assert tiny.standing.unlearned > 0
    assert "tiny has had no room" in pair.state.models.warnings()[0]
    with pytest.raises(BadUsage, match=r"challengers\.big\.max_memory.*too little"):
        pair.start(challengers={"big": {"members": 1000, "max_memory": "64KiB"}})


def test_a_challenger_that_would_refuse_the_events_is_not_promoted(pair):
    def wide(n):
        return Event(n, {f"f{i}": 1.0 for i in range(60)}, "yes")

    pair.start(challengers={"tiny": TREE | {"max_memory": "64KiB"}})
    pair.feed([wide(1)])
    with pytest.raises(Failure, match="Raise its max_memory"):
        pair.swaps.promote("tiny")
    pair.start(challengers={"tiny": TREE})
    pair.commit(pair.swaps.promote("tiny"))
    pair.feed([wide(2)])
    assert (pair.champion.learned, len(pair.champion.feature_types)) == (2, 60)


def test_a_weight_that_only_the_champion_takes_is_no_fault(pair):
    pair.start(model=MODEL | {"negative_weights": "pair"}, challengers={"tree": TREE})
    pair.feed(msgspec.structs.replace(e, weight=e.id % 3 - 1.0) for e in events(range(200)))
    pair.feed([Event(200, {"x": 0.5}, weight=-1.0)])
    assert (pair.champion.learned, pair.learned()) == (200, {"tree": 200})


def test_a_promotion_outlasts_changes_of_config_and_can_be_undone(pair):
    challengers = {"tree": TREE, "bag": BAG}
    pair.start(challengers=challengers)
    with pytest.raises(Failure, match="learned nothing"):
        pair.swaps.promote("tree")
    pair.feed(events(range(200)))
    before = pair.snapshot()
    pair.commit(pair.swaps.promote("tree"))
    with pytest.raises(Failure, match=r"No challenger 'tree'.*bag, former"):
        pair.swaps.promote("tree")
    assert pair.start(challengers=challengers) is None
    pair.start(challengers=challengers, input={"ignore": "email"})
    assert (pair.champion.settings.learner, pair.champion.learned) == ("hoeffding-tree", 200)
    assert pair.learned() == {"bag": 200, "former": 200}

    pair.commit(pair.swaps.promote("former"))
    assert (pair.champion.settings.learner, pair.learned().keys()) == ("levbag", {"bag", "former"})
    pair.feed(events(range(200, 250)))
    pair.commit(pair.swaps.roll_back(before))
    assert pair.learned() == {"tree": 200, "bag": 200}

    pair.commit(pair.swaps.promote("tree"))
    with pytest.raises(BadUsage, match="After a promotion"):
        pair.start(challengers=challengers, model=MODEL | {"threshold": 0.3})
    pair.start(model=TREE)
    assert (pair.champion.settings.learner, pair.champion.learned) == ("hoeffding-tree", 200)
    assert pair.learned() == {}


def test_a_champion_whose_budget_has_left_the_config_is_kept_and_warned_of(pair):
    pair.start(challengers={"big": TREE | {"max_memory": "1GiB"}})
    pair.feed(events(range(50)))
    pair.commit(pair.swaps.promote("big"))
    assert pair.state.models.warnings() == []
    pair.start()
    assert (pair.champion.settings.learner, pair.champion.learned) == ("hoeffding-tree", 50)
    assert "a max_memory of 1GiB" in pair.state.models.warnings()[0]


def test_an_import_takes_the_configs_bound_and_costs_and_leaves_the_challengers(pair):
    pair.start(model=MODEL | {"max_memory": "8MiB", "threshold": 0.3}, challengers={"bag": BAG})
    pair.feed(events(range(50)))
    (pair.folder / f"import-1000-{'0' * 32}").write_bytes(b"left by a command that was killed")
    pair.import_(trained(events(range(400))))
    assert pair.champion.settings == Settings(**TREE, max_memory="8MiB", threshold=0.3)
    assert (pair.champion.learned, pair.learned()) == (400, {"bag": 50})
    assert not list(pair.folder.glob("import-*"))


@pytest.mark.parametrize(
    "swap",
    [
        lambda pair, early: pair.commit(pair.swaps.promote("late")),
        lambda pair, early: pair.commit(pair.swaps.roll_back(early)),
        lambda pair, early: pair.commit(pair.swaps.fresh_model("reset")),
        lambda pair, early: pair.import_(trained(events(range(400)))),
    ],
    ids=["promotion", "rollback", "reset", "import"],
)
def test_a_label_keeps_its_age_across_a_swap(pair, monkeypatch, swap):
    pair.start(challengers={"tree": TREE})
    pair.feed(events(range(20)))
    early = pair.snapshot()
    pair.feed(events(range(20, 100)))
    pair.start(challengers={"tree": TREE, "late": BAG})
    before = pair.hold([100])
    pair.feed(events(range(101, 104)))
    swap(pair, early)
    after = pair.hold([104])
    pair.feed(events(range(105, 107)))
    ages, answer = [], Model.answer

    def watched(model, *batch):
        ages.append(batch[-1].tolist())
        return answer(model, *batch)

    monkeypatch.setattr(Model, "answer", watched)
    pair.reveal(before + after)
    assert ages == [[5, 3]] * 6  # for the leader's three models, and the standby's


def test_an_earlier_models_answer_is_scored_in_its_own_spelling(pair):
    pair.start()
    pair.feed([Event(1, {"x": 1.0}, "Yes")])
    (held,) = pair.feed([Event(2, {"x": 1.0})])
    pair.import_(trained([Event(1, {"x": 1.0}, "yes")]))
    pair.reveal([msgspec.structs.replace(held, label="yes")])
    assert pair.champion.quality.summary().log_loss == pytest.approx(0)


def test_a_model_that_cannot_take_the_configs_settings_is_refused(pair):
    pair.start(model=MODEL | {"learner": "adaboost", "negative_weights": "inverse"})
    with pytest.raises(BadUsage, match="inverse is for adaboost only"):
        pair.import_(trained(events(range(50))))
    pair.start(model=TREE | {"max_memory": "64KiB"})
    with pytest.raises(BadUsage, match="max_memory"):
        pair.import_(trained(Event(n, {"shop": f"s{n}"}, "no") for n in range(200)))


@pytest.mark.parametrize(
    ("input", "cause"),
    [
        ({"ignore": "card"}, "'card.kind', which input.ignore"),
        ({"features": {"x": "number"}}, "'card.kind', which input.features doesn't list"),
        ({"types": {"x": "category"}}, "'x' as a number, which is declared as a category"),
        ({"label": "x"}, "'x', which is input.label"),
        ({"missing": ["-999"]}, "'-999' only here"),
        ({}, "none of the serving model's"),
    ],
)
def test_a_model_for_other_input_is_refused_and_nothing_changes(pair, input, cause):
    pair.start(input=input)
    pair.feed([Event(1, {"amount": 1.0}, "no")])
    with pytest.raises(BadUsage, match=cause):
        pair.import_(trained([Event(1, {"x": 1.0, "card.kind": "a"}, "no")]))
    with pytest.raises(BadUsage, match="learned nothing"):
        pair.import_(trained([]))
    pair.feed([Event(2, {"amount": 1.0}, "no")])
    assert (pair.champion.learned, pair.state.checkpoint.generation) == (2, 1)


TOO_SMALL = {"members": 1000, "max_memory": "64KiB"}


@pytest.mark.parametrize("sections", [{"model": TOO_SMALL}, {"challengers": {"big": TOO_SMALL}}])
def test_a_reset_with_too_little_memory_changes_nothing(pair, sections):
    pair.start(challengers={"tree": TREE})
    pair.feed(events(range(50)))
    config = validate_config(BASE | sections)
    with pytest.raises(BadUsage, match="too little"):
        ModelLifecycle(config, pair.store, pair.state).fresh_model("reset")
    pair.feed(events(range(50, 60)))
    assert (pair.champion.learned, pair.learned()) == (60, {"tree": 60})
    assert pair.state.checkpoint.generation == 1


@pytest.mark.parametrize(
    "swap",
    [
        lambda pair, early, _: pair.swaps.promote("tree"),
        lambda pair, early, _: pair.swaps.roll_back(early),
        lambda pair, early, _: pair.swaps.salvage(),
        lambda pair, early, _: pair.swaps.fresh_model("reset"),
        lambda pair, early, learner: pair.import_(learner),
        lambda pair, early, _: pair.start(metrics={"window": 7}),
    ],
    ids=["promotion", "rollback", "salvage", "reset", "import", "config"],
)
def test_a_swap_for_which_the_machine_has_no_memory_changes_nothing(pair, monkeypatch, swap):
    def refusing(descriptor, size, **options):
        if size > 1 << 24:  # A model's reservation, and not an export.
            raise OSError(errno.ENOMEM, "Cannot allocate memory")
        return granting(descriptor, size, **options)

    pair.start(challengers={"tree": TREE})
    pair.feed(events(range(50)))
    early, learner, granting = pair.snapshot(), trained(events(range(50))), mmap.mmap
    with monkeypatch.context() as patch:
        patch.setattr(mmap, "mmap", refusing)
        with pytest.raises(Failure, match="cannot set aside"):
            swap(pair, early, learner)
    pair.feed(events(range(50, 60)))
    assert (pair.champion.learned, pair.learned()) == (60, {"tree": 60})
    assert not any(one.is_barrier for one in pair.store.sizes())
