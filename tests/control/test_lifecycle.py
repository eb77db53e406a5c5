"""Challengers through swaps and replays. The journal is a list here; see also test_challengers."""

import errno
import mmap

import pytest

from levbag.config.loading import validate_config
from levbag.control.lifecycle import ModelLifecycle
from levbag.errors import BadUsage, Failure
from levbag.snapshots.description import contents
from levbag.snapshots.snapshot import SnapshotId, digest
from levbag_core.inputs.example import NO_LABEL
from levbag_core.model import Model
from levbag_core.settings import Settings
from tests.support.pipeline import LateLabel, LocalPipeline, answers_of
from tests.support.replicas import BAG, BASE, MODEL, TREE, Replicas, events, trained


@pytest.fixture
def replicas(tmp_path):
    return Replicas(tmp_path)


@pytest.mark.parametrize("rival", [TREE, {"learner": "regularized-boosting", "members": 3}])
def test_a_challenger_is_what_it_would_be_as_champion_and_changes_no_answer(tmp_path, rival):
    def run(name, **sections):
        replicas = Replicas(tmp_path / name)
        replicas.start(**sections)
        served = replicas.feed(events(range(150)))
        held = replicas.hold(events(range(150, 300)))
        served += replicas.feed(events(range(300, 350)))
        replicas.reveal(held)
        labels = [event["label"] for event in events([*range(150), *range(300, 350)])]
        pairs = zip(served + answers_of(held), [*labels, *held.labels], strict=True)
        return replicas, [answer.prediction == label for answer, label in pairs]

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


def test_a_label_may_come_in_the_batch_of_its_event(replicas, new_join):
    replicas.start(challengers={"tree": TREE})
    labeled, records = list(events(range(200))), []
    for n, event in enumerate(labeled):
        records.append(event | {"label": None})
        records += [LateLabel(labeled[n - 3])] * (n >= 3)
    join = new_join(LocalPipeline(models=replicas.state.models))
    join.commit(1, *records)
    replicas.commit_learned(join.results)
    assert len(replicas.state.models.challengers["tree"].pairs) == 197


def test_challengers_come_change_and_go_without_touching_the_champion(replicas):
    replicas.start(challengers={"tree": TREE, "bag": BAG, "gone": BAG})
    replicas.feed(events(range(200)))
    held, before = replicas.hold(events(range(200, 250))), digest(replicas.champion.export())
    changed = {"tree": TREE | {"grace_period": 50}, "bag": BAG | {"members": 2}, "new": TREE}
    barrier = replicas.start(challengers=changed)
    assert (digest(replicas.champion.export()), replicas.state.checkpoint.generation) == (before, 1)
    assert replicas.learned() == {"tree": 200, "bag": 0, "new": 0}
    about = contents(SnapshotId.parse(barrier.snapshot), replicas.store.load(barrier.snapshot))
    assert (about["generation"], about["challengers"]["tree"]["learned"]) == (1, 200)

    replicas.reveal(held)  # They learn from these, but aren't scored on their namesakes' answers.
    replicas.feed(events(range(250, 260)))
    assert replicas.learned() == {"tree": 260, "bag": 60, "new": 60}
    for one in replicas.state.models.challengers.values():
        assert len(one.pairs) == one.learner.quality.summary().count == 10
    assert replicas.start(challengers=changed) is None
    replicas.start()
    assert (
        replicas.learned(),
        replicas.champion.learned,
        replicas.state.checkpoint.generation,
    ) == ({}, 260, 1)


def test_a_challenger_without_room_holds_nothing_up(replicas):
    replicas.start(challengers={"tiny": TREE | {"max_memory": "64KiB"}})
    wide = [{f"f{i}": 1.0 for i in range(20)} | {"id": n, "label": f"c{n}"} for n in range(300)]
    replicas.feed(wide)
    tiny = replicas.state.models.challengers["tiny"]
    assert replicas.champion.learned == 300 == tiny.learner.learned + tiny.standing.unlearned
    assert tiny.standing.unlearned > 0
    assert "tiny has had no room" in replicas.state.models.warnings()[0]
    with pytest.raises(BadUsage, match=r"challengers\.big\.max_memory.*too little"):
        replicas.start(challengers={"big": {"members": 1000, "max_memory": "64KiB"}})


def test_a_challenger_that_would_refuse_the_events_is_not_promoted(replicas):
    def wide(n):
        return {f"f{i}": 1.0 for i in range(60)} | {"id": n, "label": "yes"}

    replicas.start(challengers={"tiny": TREE | {"max_memory": "64KiB"}})
    replicas.feed([wide(1)])
    with pytest.raises(Failure, match="Raise its max_memory"):
        replicas.lifecycle.promote("tiny")
    replicas.start(challengers={"tiny": TREE})
    replicas.commit(replicas.lifecycle.promote("tiny"))
    replicas.feed([wide(2)])
    assert (replicas.champion.learned, len(replicas.champion.feature_types)) == (2, 60)


def test_a_weight_that_only_the_champion_takes_is_no_fault(replicas):
    model = MODEL | {"negative_weights": "pair"}
    replicas.start(model=model, challengers={"tree": TREE}, input={"weight": "w"})
    replicas.feed(e | {"w": e["id"] % 3 - 1.0} for e in events(range(200)))
    replicas.feed([{"id": 200, "x": 0.5, "w": -1.0}])
    assert (replicas.champion.learned, replicas.learned()) == (200, {"tree": 200})


def test_a_promotion_outlasts_changes_of_config_and_can_be_undone(replicas):
    challengers = {"tree": TREE, "bag": BAG}
    replicas.start(challengers=challengers)
    with pytest.raises(Failure, match="learned nothing"):
        replicas.lifecycle.promote("tree")
    replicas.feed(events(range(200)))
    before = replicas.snapshot()
    replicas.commit(replicas.lifecycle.promote("tree"))
    with pytest.raises(Failure, match=r"No challenger 'tree'.*bag, former"):
        replicas.lifecycle.promote("tree")
    assert replicas.start(challengers=challengers) is None
    replicas.start(challengers=challengers, input={"ignore": "email"})
    assert (replicas.champion.settings.learner, replicas.champion.learned) == (
        "hoeffding-tree",
        200,
    )
    assert replicas.learned() == {"bag": 200, "former": 200}

    replicas.commit(replicas.lifecycle.promote("former"))
    assert (replicas.champion.settings.learner, replicas.learned().keys()) == (
        "levbag",
        {"bag", "former"},
    )
    replicas.feed(events(range(200, 250)))
    replicas.commit(replicas.lifecycle.roll_back(before))
    assert replicas.learned() == {"tree": 200, "bag": 200}

    replicas.commit(replicas.lifecycle.promote("tree"))
    with pytest.raises(BadUsage, match="After a promotion"):
        replicas.start(challengers=challengers, model=MODEL | {"threshold": 0.3})
    replicas.start(model=TREE)
    assert (replicas.champion.settings.learner, replicas.champion.learned) == (
        "hoeffding-tree",
        200,
    )
    assert replicas.learned() == {}


def test_a_champion_whose_budget_has_left_the_config_is_kept_and_warned_of(replicas):
    replicas.start(challengers={"big": TREE | {"max_memory": "1GiB"}})
    replicas.feed(events(range(50)))
    replicas.commit(replicas.lifecycle.promote("big"))
    assert replicas.state.models.warnings() == []
    replicas.start()
    assert (replicas.champion.settings.learner, replicas.champion.learned) == ("hoeffding-tree", 50)
    assert "a max_memory of 1GiB" in replicas.state.models.warnings()[0]


def test_an_import_takes_the_configs_bound_and_costs_and_leaves_the_challengers(replicas):
    replicas.start(model=MODEL | {"max_memory": "8MiB", "threshold": 0.3}, challengers={"bag": BAG})
    replicas.feed(events(range(50)))
    (replicas.folder / f"import-1000-{'0' * 32}").write_bytes(b"left by a command that was killed")
    replicas.import_(trained(events(range(400))))
    assert replicas.champion.settings == Settings(**TREE, max_memory="8MiB", threshold=0.3)
    assert (replicas.champion.learned, replicas.learned()) == (400, {"bag": 50})
    assert not list(replicas.folder.glob("import-*"))


@pytest.mark.parametrize(
    "swap",
    [
        lambda replicas, early: replicas.commit(replicas.lifecycle.promote("late")),
        lambda replicas, early: replicas.commit(replicas.lifecycle.roll_back(early)),
        lambda replicas, early: replicas.commit(replicas.lifecycle.fresh_model("reset")),
        lambda replicas, early: replicas.import_(trained(events(range(400)))),
    ],
    ids=["promotion", "rollback", "reset", "import"],
)
def test_a_label_keeps_its_age_across_a_swap(replicas, monkeypatch, swap):
    replicas.start(challengers={"tree": TREE})
    replicas.feed(events(range(20)))
    early = replicas.snapshot()
    replicas.feed(events(range(20, 100)))
    replicas.start(challengers={"tree": TREE, "late": BAG})
    before = replicas.hold(events([100]))
    replicas.feed(events(range(101, 104)))
    swap(replicas, early)
    after = replicas.hold(events([104]))
    replicas.feed(events(range(105, 107)))
    ages, answer = {}, Model.answer

    def watched(model, rows, labels, weights, own_ages, *others):
        ages.setdefault(model, []).extend(own_ages[labels != NO_LABEL].tolist())
        return answer(model, rows, labels, weights, own_ages, *others)

    monkeypatch.setattr(Model, "answer", watched)
    replicas.reveal(before, after)
    assert list(ages.values()) == [[5, 3]] * 6  # for the leader's three models, and the standby's


def test_an_earlier_models_answer_is_scored_in_its_own_spelling(replicas):
    replicas.start()
    replicas.feed([{"id": 1, "x": 1.0, "label": "Yes"}])
    held = replicas.hold([{"id": 2, "x": 1.0, "label": "yes"}])
    replicas.import_(trained([{"id": 1, "x": 1.0, "label": "yes"}]))
    replicas.reveal(held)
    assert replicas.champion.quality.summary().log_loss == pytest.approx(0)


def test_a_model_that_cannot_take_the_configs_settings_is_refused(replicas):
    replicas.start(model=MODEL | {"learner": "adaboost", "negative_weights": "inverse"})
    with pytest.raises(BadUsage, match="inverse is for adaboost only"):
        replicas.import_(trained(events(range(50))))
    replicas.start(model=TREE | {"max_memory": "64KiB"})
    with pytest.raises(BadUsage, match="max_memory"):
        replicas.import_(trained({"id": n, "shop": f"s{n}", "label": "no"} for n in range(200)))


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
def test_a_model_for_other_input_is_refused_and_nothing_changes(replicas, input, cause):
    replicas.start(input=input)
    replicas.feed([{"id": 1, "amount": 1.0, input.get("label", "label"): "no"}])
    with pytest.raises(BadUsage, match=cause):
        replicas.import_(trained([{"id": 1, "x": 1.0, "card.kind": "a", "label": "no"}]))
    with pytest.raises(BadUsage, match="learned nothing"):
        replicas.import_(trained([]))
    replicas.feed([{"id": 2, "amount": 1.0, input.get("label", "label"): "no"}])
    assert (replicas.champion.learned, replicas.state.checkpoint.generation) == (2, 1)


TOO_SMALL = {"members": 1000, "max_memory": "64KiB"}


@pytest.mark.parametrize("sections", [{"model": TOO_SMALL}, {"challengers": {"big": TOO_SMALL}}])
def test_a_reset_with_too_little_memory_changes_nothing(replicas, sections):
    replicas.start(challengers={"tree": TREE})
    replicas.feed(events(range(50)))
    config = validate_config(BASE | sections)
    with pytest.raises(BadUsage, match="too little"):
        ModelLifecycle(config, replicas.store, replicas.state).fresh_model("reset")
    replicas.feed(events(range(50, 60)))
    assert (replicas.champion.learned, replicas.learned()) == (60, {"tree": 60})
    assert replicas.state.checkpoint.generation == 1


@pytest.mark.parametrize(
    "swap",
    [
        lambda replicas, early, _: replicas.lifecycle.promote("tree"),
        lambda replicas, early, _: replicas.lifecycle.roll_back(early),
        lambda replicas, early, _: replicas.lifecycle.salvage(),
        lambda replicas, early, _: replicas.lifecycle.fresh_model("reset"),
        lambda replicas, early, learner: replicas.import_(learner),
        lambda replicas, early, _: replicas.start(metrics={"window": 7}),
    ],
    ids=["promotion", "rollback", "salvage", "reset", "import", "config"],
)
def test_a_swap_for_which_the_machine_has_no_memory_changes_nothing(replicas, monkeypatch, swap):
    def refusing(descriptor, size, **options):
        if size > 1 << 24:  # A model's reservation, and not an export.
            raise OSError(errno.ENOMEM, "Cannot allocate memory")
        return granting(descriptor, size, **options)

    replicas.start(challengers={"tree": TREE})
    replicas.feed(events(range(50)))
    early, learner, granting = replicas.snapshot(), trained(events(range(50))), mmap.mmap
    with monkeypatch.context() as patch:
        patch.setattr(mmap, "mmap", refusing)
        with pytest.raises(Failure, match="cannot set aside"):
            swap(replicas, early, learner)
    replicas.feed(events(range(50, 60)))
    assert (replicas.champion.learned, replicas.learned()) == (60, {"tree": 60})
    assert not any(one.is_barrier for one in replicas.store.sizes())
