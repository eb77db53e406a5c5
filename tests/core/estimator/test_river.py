"""River's methods, and its tools."""

import datetime as dt
import subprocess
import sys

import numpy as np
import pytest
from river import evaluate, metrics, preprocessing

from levbag_core import Classifier
from tests.core.streams import payment_frame


def dicts(count):
    frame, labels = payment_frame(count)
    return list(zip(frame.to_dict("records"), labels == "fraud", strict=True))


@pytest.mark.parametrize(
    ("metric", "delay"), [(metrics.Accuracy, None), (metrics.ROCAUC, None), (metrics.F1, 20)]
)
def test_it_is_validated_progressively(metric, delay):
    model = Classifier(members=3)
    assert evaluate.progressive_val_score(dicts(500), model, metric(), delay=delay).get() > 0.85


def test_it_ends_a_pipeline():
    rows = [({"amount": x["amount"]}, x["amount"] > 80) for x, _ in dicts(400)]
    pipeline = preprocessing.StandardScaler() | Classifier(members=3)
    assert evaluate.progressive_val_score(rows, pipeline, metrics.ROCAUC()).get() > 0.9


def test_dicts_give_what_their_data_frame_does():
    frame, labels = payment_frame(200)
    expected, model = Classifier(members=3).test_then_train(frame, labels), Classifier(members=3)
    for row, label, answer in zip(frame.to_dict("records"), labels, expected, strict=True):
        if found := model.predict_proba_one(row):
            assert [found.get("fraud", 0), found.get("ok", 0)] == answer.tolist()
            assert model.predict_one(row) == max(found, key=found.get)
        model.learn_one(dict(reversed(row.items())), label)


def test_before_the_first_label_there_is_no_answer():
    model = Classifier()
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    model.learn_one({"a": 1}, None)
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})


def test_a_dict_may_be_nested_and_hold_a_time():
    model = Classifier(members=1, categorical=["shop.id"])
    model.learn_one({"shop": {"id": 7}, "size": [1, 2.5], 3: True, "at": dt.date(2026, 3, 2)}, 1)
    assert model.feature_types_ == {
        **dict.fromkeys(["at.hour", "at.weekday", "size.0", "size.1"], "number"),
        **dict.fromkeys(["shop.id", "x3"], "category"),
    }


def test_a_weight_counts():
    model = Classifier()
    model.learn_one({}, "a")
    model.learn_one({}, "b", w=3)
    assert model.predict_proba_one({}) == pytest.approx({"a": 0.25, "b": 0.75})


def test_a_model_that_was_fitted_on_an_array_takes_its_indices_as_keys():
    model = Classifier(members=3).fit([[0, 1], [1, 0]] * 50, ["a", "b"] * 50)
    found = model.predict_proba_one({1: 0, 0: 1})
    assert np.array_equal([found["a"], found["b"]], model.predict_proba([[1, 0]])[0])
    with pytest.raises(ValueError, match=r"the key 'amount'.*fitted on an array"):
        model.predict_one({"amount": 1})


def test_no_other_library_is_imported_for_it():
    program = (
        "import sys; from levbag_core import Classifier; hasattr(Classifier(), '_last_step'); "
        "print(sorted({'river', 'sklearn', 'pandas', 'polars'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
