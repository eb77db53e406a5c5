"""No promotion changes what is flagged merely because a threshold was lost."""

import pytest

from levbag.batch.event import Event
from levbag.models.challenger import with_learner
from levbag.models.decisions import decisions_of
from levbag.snapshots.snapshot import digest
from levbag_core.learning.stored import with_decisions
from tests.service.pair import MODEL, TREE, Pair, trained

FLAGGING = {"threshold": 0.05, "class_weights": None, "positive_class": "fraud"}
PLAIN = dict.fromkeys(FLAGGING)
RIVAL = MODEL | {"seed": 2}


@pytest.fixture
def pair(tmp_path):
    return Pair(tmp_path)


def teach(pair):
    """A fifth are fraud, with nothing to tell them by: only a low threshold flags any."""
    pair.feed(Event(n, {"x": 1.0}, "ok" if n % 5 else "fraud") for n in range(500))


def answers(pair):
    """The champion's and each challenger's, to one more event."""
    (event,) = pair.feed([Event(0, {"x": 1.0})])
    shadows = {key.partition("@")[0]: one for key, one in (event.served.shadows or {}).items()}
    return {name: one.prediction for name, one in ({"champion": event.served} | shadows).items()}


def decisions(pair):
    learners = {name: one.learner for name, one in pair.state.models.challengers.items()}
    learners["champion"] = pair.champion
    return {name: decisions_of(one.settings) for name, one in learners.items()}


@pytest.mark.parametrize(
    "decision", [{"threshold": 0.05}, FLAGGING, {"class_weights": {"fraud": 50}}], ids=str
)
def test_flags_stay_in_the_shadow_and_through_a_promotion_a_restart_and_an_undo(pair, decision):
    sections = {"model": MODEL | decision, "challengers": {"rival": RIVAL}}
    pair.start(**sections)
    teach(pair)
    assert answers(pair) == {"champion": "fraud", "rival": "fraud"}
    pair.commit(pair.swaps.promote("rival"))
    assert pair.start(**sections) is None
    assert (pair.champion.settings.seed, answers(pair)["champion"]) == (2, "fraud")
    pair.commit(pair.swaps.promote("former"))
    assert answers(pair) == {"champion": "fraud", "former": "fraud"}
    pair.commit(pair.swaps.fresh_model("reset"))
    pair.align()
    teach(pair)
    assert answers(pair) == {"champion": "fraud", "rival": "fraud"}


def test_a_challenger_keeps_what_it_names_and_the_others_follow_its_promotion(pair):
    own = RIVAL | {"threshold": 0.9}
    pair.start(model=MODEL | FLAGGING, challengers={"own": own, "other": TREE})
    teach(pair)
    assert answers(pair) == {"champion": "fraud", "own": "ok", "other": "fraud"}
    pair.commit(pair.swaps.promote("own"))
    strict = FLAGGING | {"threshold": 0.9}
    assert decisions(pair) == {"champion": strict, "other": strict, "former": FLAGGING}
    pair.commit(pair.swaps.promote("other"))
    assert decisions(pair)["champion"] == strict


def test_promoting_former_brings_back_the_lack_of_a_threshold(pair):
    pair.start(challengers={"own": RIVAL | FLAGGING})
    teach(pair)
    pair.commit(pair.swaps.promote("own"))
    pair.commit(pair.swaps.promote("former"))
    assert answers(pair) == {"champion": "ok", "former": "fraud"}


def test_challengers_follow_a_change_of_the_threshold_and_a_rollback_of_it(pair):
    pair.start(model=MODEL | FLAGGING, challengers={"rival": RIVAL})
    teach(pair)
    flagging = pair.snapshot()
    pair.start(challengers={"rival": RIVAL})
    assert (decisions(pair), pair.learned()) == (
        {"champion": PLAIN, "rival": PLAIN},
        {"rival": 500},
    )
    pair.commit(pair.swaps.roll_back(flagging))
    pair.start(challengers={"rival": RIVAL, "new": TREE})
    assert decisions(pair) == dict.fromkeys(["champion", "rival", "new"], FLAGGING)
    pair.commit(pair.swaps.promote("rival"))
    assert answers(pair)["champion"] == "fraud"


def test_challengers_follow_the_threshold_of_an_imported_model(pair):
    pair.start(challengers={"rival": RIVAL})
    teach(pair)
    pair.import_(trained([Event(1, {"x": 1.0}, "ok")], FLAGGING))
    pair.commit(pair.swaps.promote("rival"))
    assert answers(pair)["champion"] == "fraud"
    pair.start(model=RIVAL)
    assert answers(pair) == {"champion": "fraud"}


@pytest.mark.parametrize("model", [RIVAL | FLAGGING, RIVAL], ids=["added to", "replaced"])
def test_moving_the_entry_to_model_after_a_promotion_keeps_the_threshold(pair, model):
    pair.start(model=MODEL | FLAGGING, challengers={"rival": RIVAL})
    teach(pair)
    pair.commit(pair.swaps.promote("rival"))
    for edit in ({}, {"max_memory": "64MiB"}, FLAGGING):
        pair.start(model=model | edit)
        assert answers(pair) == {"champion": "fraud"}
    pair.start(model=RIVAL)  # Now it is taken out on purpose.
    assert answers(pair) == {"champion": "ok"}


@pytest.mark.parametrize("promotes_first", [False, True])
def test_an_upgrade_changes_only_the_decisions_of_a_stored_challenger(
    pair, monkeypatch, promotes_first
):
    sections = {"model": MODEL | FLAGGING, "challengers": {"rival": RIVAL}}
    with monkeypatch.context() as patch:
        patch.setattr("levbag.models.decisions.DECISIONS", ())  # as in release 0.1
        pair.start(**sections)
        teach(pair)
        pair.feed(Event(n, {"shop": f"s{n}"}, "ok") for n in range(300))  # Some await a code.
        assert answers(pair) == {"champion": "fraud", "rival": "ok"}
    if not promotes_first:  # A command that was waiting is carried out before the config is read.
        held = pair.hold([1])
        before = pair.state.snapshot()
        pair.start(**sections)
        after, rival = pair.state.snapshot(), pair.state.models.challengers["rival"]
        assert (after.header.checkpoint.generation, digest(after.learner)) == (
            1,
            digest(before.learner),
        )
        undone = with_learner(rival.export(), with_decisions(rival.learner.export(), PLAIN))
        assert digest(undone) == digest(before.challengers["rival"])
        pair.reveal(held)
        assert len(rival.pairs) == 801
    pair.commit(pair.swaps.promote("rival"))
    assert (pair.champion.settings.seed, answers(pair)["champion"]) == (2, "fraud")
