"""Being missing is evidence where it goes with the class, and is left out where it is random."""

import numpy as np
import pytest

from levbag_core import Classifier
from levbag_core.inputs.categories import NO_CODE
from levbag_core.model import Model
from tests.core.streams import checkerboard, hits, in_order_of_appearance, new_model, packed

COUNT = 3000
each_model = pytest.mark.parametrize("experts", [None, "trees"], ids=["default", "trees"])


def with_holes(values, seed=1):
    """The first feature is often missing: a category of so many values, or for 0 a number."""
    random = np.random.default_rng(seed)
    rows, is_missing = random.random((COUNT, 2)), random.random(COUNT) < 0.3
    if values:
        rows[~is_missing, 0] = in_order_of_appearance((rows[~is_missing, 0] * values).astype(int))
    rows[is_missing, 0] = np.nan
    return "cn" if values else "nn", rows, is_missing


def words(vocabulary, telling):
    """Which words each row has, and whether it has any of the telling ones."""
    has_word = np.random.default_rng(1).random((COUNT, vocabulary)) < 6 / vocabulary
    return has_word, has_word[:, :telling].any(axis=1).astype(np.int32)


@each_model
@pytest.mark.parametrize("values", [0, 3, 8, 40])
@pytest.mark.parametrize("above", [0.0, 0.5], ids=["alone", "with another feature"])
def test_a_missing_number_or_category_can_be_the_signal(experts, values, above):
    kinds, rows, is_missing = with_holes(values)
    labels = (is_missing & (rows[:, 1] > above)).astype(np.int32)
    assert hits(new_model(kinds, 2, experts=experts), rows, labels)[500:].mean() > 0.97


def test_it_can_point_to_the_middle_one_of_three_classes():
    kinds, rows, is_missing = with_holes(0)
    labels = np.where(is_missing, 1, 2 * (rows[:, 1] > 0.5))
    assert hits(new_model(kinds, 3, experts="trees"), rows, labels)[500:].mean() > 0.97


def test_the_values_that_give_up_their_slot_are_still_told_apart():
    kinds, rows, is_missing = with_holes(8)
    is_missing[:200], rows[:200, 0] = False, np.arange(200) % 8
    labels = (is_missing | (rows[:, 0] == 6)).astype(np.int32)
    assert hits(new_model(kinds, 2, experts="trees"), rows, labels)[1000:].mean() > 0.97


@each_model
@pytest.mark.parametrize(("kind", "value"), [("n", 1.0), ("c", 0.0)], ids=["ones", "trues"])
@pytest.mark.parametrize(("vocabulary", "telling"), [(20, 2), (200, 20)])
def test_absent_words_are_nearly_as_good_as_zeros(experts, kind, value, vocabulary, telling):
    has_word, labels = words(vocabulary, telling)
    written = hits(new_model("n" * vocabulary, 2, experts=experts), has_word, labels)
    model = new_model(kind * vocabulary, 2, experts=experts)
    absent = hits(model, np.where(has_word, value, np.nan), labels)
    assert absent[1000:].mean() > max(written[1000:].mean() - 0.02, 0.9)


def test_a_classifier_learns_from_nan():
    _, rows, is_missing = with_holes(0)
    classifier = Classifier(members=5).fit(rows, is_missing)
    assert classifier.predict([[np.nan, 0.5], [0.5, 0.5]]).tolist() == [True, False]


@pytest.mark.parametrize("positives", [0.5, 0.01])
def test_values_that_are_missing_at_random_are_left_out(positives):
    random = np.random.default_rng(1)
    rows = random.random((5000, 6))
    labels = (rows[:, 0] < positives).astype(np.int32)
    rows[random.random(rows.shape) < 0.1] = np.nan
    tested = new_model("n" * 6, 2, experts="trees")
    untested = new_model("n" * 6, 2, max_memory="1000KiB")  # too small for other experts
    assert np.array_equal(
        *(m.test_then_train(rows, labels, [1] * 5000) for m in (tested, untested))
    )


def test_a_category_that_has_no_code_yet_is_not_missing():
    kinds, rows, is_new = with_holes(3)
    rows[is_new, 0] = NO_CODE
    assert hits(new_model(kinds, 2, experts="trees"), rows, is_new.astype(int)).mean() < 0.9


@pytest.mark.parametrize("values", [0, 8])
def test_batch_cuts_and_restores_change_nothing(values):
    kinds, rows, is_missing = with_holes(values)
    rows, labels = rows[:500], is_missing[:500].astype(np.int32)
    whole, cut = new_model(kinds, 2), new_model(kinds, 2)
    answers = whole.test_then_train(rows, labels, np.ones(500))
    for part in np.array_split(np.arange(500), 70):
        cut = Model.restore(cut.export())
        own = cut.test_then_train(rows[part], labels[part], np.ones(len(part)))
        assert np.array_equal(own, answers[part])
    assert packed(cut) == packed(whole)


def test_only_a_model_that_learns_from_missing_values_needs_the_later_layout():
    kinds, rows, is_missing = with_holes(0)
    full, holed = new_model(kinds, 2), new_model(kinds, 2)
    as_released = new_model(kinds, 2, learner="leveraging-bagging")
    hits(full, *checkerboard(COUNT))
    for model in (holed, as_released):
        hits(model, rows, is_missing.astype(np.int32))
    assert [one.export().meta["layout"] for one in (full, holed, as_released)] == [1, 2, 1]
