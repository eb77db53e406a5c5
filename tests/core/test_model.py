"""The edges of the model's interface."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from levbag_core.archive import Damaged, NewerFormat
from levbag_core.model import Model, ModelFull
from levbag_core.settings import Settings
from tests.core.streams import checkerboard, hits, new_model, packed


def test_probabilities_are_uniform_before_anything_is_learned():
    assert new_model("nc", 4).predict([[1.0, 0.0]]).tolist() == [[0.25] * 4]


@pytest.mark.parametrize(("kinds", "classes", "rows"), [("", 0, 3), ("nc", 0, 3), ("nc", 2, 0)])
def test_no_features_no_classes_and_no_rows_all_work(kinds, classes, rows):
    assert new_model(kinds, classes).predict(np.zeros((rows, len(kinds)))).shape == (rows, classes)


def test_without_features_the_answer_is_the_weighted_prior():
    model = new_model("", 2)
    model.learn(np.empty((3, 0)), [0, 1, 1], [1.0, 3.0, 0.0])
    np.testing.assert_allclose(model.predict(np.empty((1, 0))), [[0.25, 0.75]])
    assert model.learned == 3


def test_a_row_with_nothing_known_gets_the_prior_and_not_a_leaf():
    rows, labels = checkerboard(5000)
    model = new_model("nnc", 2)
    hits(model, np.c_[rows, np.zeros(5000)], labels)
    blank = [[np.nan, np.inf, np.nan], [-np.inf, np.nan, 7.0]]
    np.testing.assert_allclose(model.predict(blank)[:, 1], labels.mean())


@pytest.mark.parametrize(("label", "weight"), [(2, 1), (-2, 1), (0, -1), (0, np.nan), (0, np.inf)])
def test_a_bad_label_or_weight_refuses_the_whole_batch(label, weight):
    model = new_model("n", 2)
    before = packed(model)
    with pytest.raises(ValueError, match="row 1 has label"):
        model.learn([[1.0], [2.0]], [0, label], [1.0, weight])
    assert packed(model) == before


def test_rows_of_the_wrong_width_are_refused():
    with pytest.raises(ValueError, match=r"must be \(n, 2\)"):
        new_model("nn", 2).predict([[1.0]])


@pytest.mark.parametrize("grow", [Model.add_class, lambda model: model.add_feature(True)])
def test_a_full_model_refuses_to_widen_and_keeps_working(grow):
    model = new_model("nn", 2, max_memory="128KiB")
    hits(model, *checkerboard(3000))
    while model.has_room(*((0, 0, 1) if grow is Model.add_class else (0, 1, 0))):
        grow(model)
    before = packed(model)
    with pytest.raises(ModelFull, match="max_memory: 128KiB cannot hold"):
        grow(model)
    assert packed(model) == before
    rows, _ = checkerboard(3000, features=model.n_features)
    hits(model, rows * 30, np.arange(3000) % model.n_classes)
    assert model.nbytes <= 128 * 1024


def test_a_budget_too_small_for_the_members_is_refused():
    with pytest.raises(ModelFull, match="too little for 1000 members"):
        Model(Settings(members=1000, max_memory="64KiB"))


def test_2000_features_and_256_classes_fit_the_default_budget():
    assert Model(Settings(), reserved_bytes=2**26).has_room(0, 2000, 256)
    random = np.random.default_rng(1)
    labels = np.arange(1024) % 256
    rows = random.normal(size=(256, 2000))[labels] + 0.01 * random.normal(size=(1024, 2000))
    model = new_model("n" * 2000, 256, learner="hoeffding-tree")
    assert hits(model, rows, labels)[-200:].mean() > 0.95


def test_an_export_is_a_copy_of_the_size_that_the_model_reports():
    model = new_model("nn", 2)
    hits(model, *checkerboard(2000))
    state, before = model.export(), packed(model)
    assert sum(array.nbytes for array in state.arrays.values()) == model.nbytes
    hits(model, *checkerboard(2000))
    assert packed(Model.restore(state)) == before


def test_a_model_saved_before_a_setting_existed_opens():
    state = new_model("nn", 2).export()
    del state.meta["settings"]["max_depth"], state.meta["recipe"]["max_depth"]
    assert packed(Model.restore(state)) == packed(new_model("nn", 2))


@pytest.mark.parametrize(
    "change",
    [
        lambda meta: meta.update(layout=99),
        lambda meta: meta["recipe"].update(output_codes=True),
        lambda meta: meta["settings"].update(learner="later"),
    ],
)
def test_a_model_from_a_newer_version_is_refused(change):
    state = new_model("nn", 2).export()
    change(state.meta)
    with pytest.raises(NewerFormat, match="upgrade"):
        Model.restore(state)


def test_a_state_that_lacks_a_part_is_refused():
    state = new_model("nn", 2).export()
    del state.arrays["tree3.nodes"]
    with pytest.raises(Damaged, match=r"tree3\.nodes"):
        Model.restore(state)


def test_threads_that_share_a_model_take_turns():
    rows, labels = checkerboard(2000)
    shared, alone = new_model("nn", 2), new_model("nn", 2)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: hits(shared, rows, labels), range(8)))
    hits(alone, np.tile(rows, (8, 1)), np.tile(labels, 8))
    assert packed(shared) == packed(alone)
