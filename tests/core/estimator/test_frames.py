"""DataFrames, whose columns go by name."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from levbag_core import Classifier
from tests.core.streams import payment_frame


@pytest.fixture(scope="module")
def trained():
    frame, labels = payment_frame(1500)
    model = Classifier(members=3).fit(frame, labels)
    assert model.score(*payment_frame(300, seed=2)) > 0.97
    return model


def test_columns_are_matched_by_name(trained):
    frame, _ = payment_frame(50, seed=2)
    expected = trained.predict_proba(frame)
    assert trained.feature_names_in_.tolist() == ["web", "country", "amount"]
    assert trained.feature_importances_.argmin() == 0
    for other in frame[frame.columns[::-1]], frame.assign(note=[{}] * 50), frame.to_numpy():
        assert np.array_equal(trained.predict_proba(other), expected)
    assert np.array_equal(trained.predict_proba(pd.DataFrame(frame.to_numpy())), expected)


def test_a_column_that_is_absent_counts_as_missing_with_a_warning(trained):
    frame, labels = payment_frame(300, seed=2)
    with pytest.warns(UserWarning, match="X lacks 'web'"):
        found = trained.predict_proba(frame.drop(columns="web"))
    assert np.array_equal(found, trained.predict_proba(frame.assign(web=None)))
    assert np.mean((found[:, 0] > 0.5) == (labels == "fraud")) > 0.97
    with pytest.raises(ValueError, match="none of the columns that were learned: 'web'"):
        trained.predict(frame.rename(columns=str.upper))


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype({"country": "category"}),
        lambda frame: frame.astype(object).where(frame.notna(), pd.NA),
        lambda frame: frame.astype({"amount": "str"}).fillna({"amount": " "}),
        lambda frame: frame.astype({"amount": pd.SparseDtype(float)}),
        lambda frame: frame.set_axis(frame.index[::-1]),
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({"country": pl.Categorical}),
        lambda frame: pl.from_pandas(frame).cast({"country": pl.Enum(["AQ", "FR", "NZ"])}),
        pa.Table.from_pandas,
    ],
)
def test_the_library_and_the_dtypes_make_no_difference(convert):
    frame, labels = payment_frame(300)
    frame.loc[::9, "amount"] = np.nan
    expected = Classifier(members=3).test_then_train(frame, labels)
    assert np.array_equal(Classifier(members=3).test_then_train(convert(frame), labels), expected)


def test_batch_cuts_make_no_difference():
    frame, labels = payment_frame(300)
    frame.loc[:40, "country"] = None
    whole, cut = Classifier(members=3).fit(frame, labels), Classifier(members=3)
    for start in range(0, 310, 7):  # The last batch is empty.
        cut.partial_fit(frame[start : start + 7], labels[start : start + 7])
    assert np.array_equal(whole.predict_proba(frame), cut.predict_proba(frame))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_each_column_gets_its_type(library):
    columns = {
        "shop": [17, 18],
        "count": [1, None],
        "price": [Decimal("1.5"), Decimal("2.5")],
        "wait": [dt.timedelta(hours=1), None],
        "at": [dt.datetime(1970, 8, 20, 9), None],
        "items": [["tea", "milk"], []],
        "body": ["hello", "again"],
        "code": ["1", "x"],
        "empty": [None, None],
    }
    model = Classifier(members=1, categorical=["shop"], text=[6]).fit(library(columns), [0, 1])
    assert model.feature_types_ == {
        **dict.fromkeys(["count", "price", "wait", "at.hour", "at.weekday"], "number"),
        "shop": "category",
        "code": "category",
        "items": "tags",
        "body": "text",
    }
    assert model.n_features_in_ == len(model.feature_importances_) == len(columns)


def test_a_time_is_as_important_as_its_hour_and_weekday_together():
    times = pd.Series(pd.date_range("2026-03-01", periods=2000, freq="7h"))
    frame = pd.DataFrame({"noise": np.random.default_rng(1).random(2000), "at": times})
    model = Classifier(members=3).fit(frame, (times.dt.hour < 12) | (times.dt.day_of_week == 6))
    assert model.feature_importances_ == pytest.approx([0, 1], abs=0.1)


def test_a_category_dtype_makes_numbers_a_category_and_long_ids_stay_apart():
    ids = pd.Series([2**60, 2**60 + 1] * 50)
    for frame, listed in (ids.astype("category"), None), (ids, ["card"]):
        frame = frame.to_frame("card")
        model = Classifier(members=3, categorical=listed).fit(frame, ["a", "b"] * 50)
        assert model.predict(frame[:2]).tolist() == ["a", "b"]


def test_it_learns_from_the_words_of_a_text_column_whether_named_or_found():
    random = np.random.default_rng(1)
    labels = random.choice(["refund", "login"], 900)
    filler = ["please", "help", "my", "order", "today", "again", "thanks", "account"]
    texts = [" ".join(random.permutation([*random.choice(filler, 6), one])) for one in labels]
    frame = pd.DataFrame({"body": texts})
    for rows, text in (frame, ["body"]), (frame, None), (frame.to_numpy(), [0]):
        model = Classifier(members=1, text=text).fit(rows[:800], labels[:800])
        assert model.score(rows[800:], labels[800:]) > 0.95


@pytest.mark.parametrize("names", [[0, 1], [5, 3], ["x1", "x2"]])
def test_numbered_columns_are_matched_too(names):
    frame = pd.DataFrame([[0, 1], [1, 0]] * 50, columns=names)
    model = Classifier(members=3).fit(frame, ["a", "b"] * 50)
    assert model.predict(frame[names[::-1]][:2]).tolist() == ["a", "b"]
    assert hasattr(model, "feature_names_in_") == isinstance(names[0], str)


def test_a_model_that_was_fitted_on_an_array_says_that_it_goes_by_order():
    frame, labels = payment_frame(200)
    rows = frame.convert_dtypes().to_numpy()  # with pd.NA
    model = Classifier(members=3, categorical=[1]).fit(rows, labels)
    with pytest.warns(UserWarning, match="taken in their order"):
        assert np.array_equal(model.predict_proba(frame), model.predict_proba(rows))


@pytest.mark.parametrize("classes", [[0, 1], [False, True], ["A", "a"], [1, "1"], ["", "?"]])
def test_labels_come_back_as_given(classes):
    frame = pd.DataFrame({"x": [9, 0] * 30})
    model = pickle.loads(pickle.dumps(Classifier(members=3).fit(frame, classes[::-1] * 30)))
    assert repr(model.classes_.tolist()) == repr(classes)
    assert repr(model.predict(frame[1:3]).tolist()) == repr(classes)


def test_two_ways_to_write_an_accent_are_one_class_category_and_column():
    one, other = "caf\u00e9", "cafe\u0301"
    frame = pd.DataFrame({one: [other, one, "tea"] * 30})
    model = Classifier(members=3).fit(frame, frame[one])
    assert model.classes_.tolist() == [other, "tea"]
    assert model.score(frame.set_axis([other], axis=1), frame[one]) == 1


def test_a_class_weight_is_for_the_class_of_that_very_spelling():
    frame = pd.DataFrame({"x": [None] * 4})
    model = Classifier(class_weights={"A": 10}).fit(frame, ["a", "a", "a", "A"])
    assert pickle.loads(pickle.dumps(model)).predict(frame[:1]).tolist() == ["A"]


def test_labels_may_be_missing_or_announced():
    frame, labels = pd.DataFrame({"x": [1, 2, 3]}), pd.Series(["b", pd.NA, "a"], dtype="string")
    model = Classifier(members=1).partial_fit(frame, labels, classes=["c", "a"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.predict_proba(frame).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"amount": "abc"}, r"'amount' holds numbers, but row 0 of X has 'abc'"),
        ({"wave": 1j}, r"'wave' holds a complex"),
        ({f"n{n}": 1.0 for n in range(4100)}, "limit of 4096 features"),
    ],
    ids=["text", "complex", "width"],
)
def test_bad_input_is_named_and_changes_nothing(trained, change, message):
    before, row = pickle.dumps(trained), payment_frame(1)[0].to_dict("list")
    with pytest.raises(ValueError, match=message):
        trained.partial_fit(pd.DataFrame(row | {"new": "a"} | change), ["new"])
    assert pickle.dumps(trained) == before


def test_what_cannot_be_matched_by_name_is_never_taken_silently(trained):
    frame, labels = payment_frame(100)
    twice = frame[["amount", "amount"]]
    with pytest.raises(ValueError, match="two columns named 'amount'"):
        trained.predict(twice)
    with pytest.warns(UserWarning, match="taken in their order.*no name twice"):
        Classifier(members=1).fit(twice, labels)
    with pytest.warns(UserWarning, match="4 columns and no names"):
        trained.predict(frame.assign(more=1).to_numpy())
    with pytest.raises(ValueError, match="none of the columns"):
        trained.predict(frame.set_axis([2024, 2025, 2026], axis=1))
    with pytest.warns(UserWarning, match="no key that was learned"):
        trained.predict_one({"Amount": 3})
    slipped = frame.astype({"amount": object})
    slipped.loc[7, "amount"] = "1,200"
    with pytest.warns(UserWarning, match="'amount' is taken for a category.*'1,200'"):
        Classifier(members=1).fit(slipped, labels)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_lists_of_numbers_and_dicts_get_dotted_names_as_in_an_event(library):
    nested = library({"point": [None, [0.5, 2.0]], "user": [{"age": 3}, {"age": 4}]})
    flat = library({"point.0": [None, 0.5], "point.1": [None, 2.0], "user.age": [3, 4]})
    models = [Classifier(members=1).fit(frame, [0, 1]) for frame in (nested, flat)]
    assert pickle.dumps(models[0]) == pickle.dumps(models[1])


def test_a_column_of_booleans_may_come_as_0_and_1_or_the_other_way():
    flags = pd.DataFrame({"flag": [True, False] * 50})
    for first, later in (flags, flags.to_numpy(float)), (flags * 1, flags):
        model = Classifier(members=3).fit(first, ["a", "b"] * 50)
        assert np.array_equal(model.predict_proba(later), model.predict_proba(first))


def test_a_gap_in_the_labels_changes_neither_their_type_nor_the_score():
    frame, labels = pl.DataFrame({"x": [0, 9, 5] * 30}), pl.Series([0, 1, None] * 30)
    model = Classifier(members=3).fit(frame, labels)
    assert (repr(model.classes_.tolist()), model.score(frame, labels)) == ("[0, 1]", 1)


def test_misuse_is_explained():
    frame, labels = payment_frame(5)
    with pytest.raises(ValueError, match="both list 'country'"):
        Classifier(categorical=["country"], text=["country"]).fit(frame, labels)
    for dicts in frame.to_dict("records"), frame.to_dict("list"):
        with pytest.raises(ValueError, match="make a DataFrame"):
            Classifier().fit(dicts, labels)
    with pytest.raises(ValueError, match="categorical lists 'county', which is no column"):
        Classifier(categorical=["county"]).fit(frame, labels)
    with pytest.raises(ValueError, match="only the expert network reads text"):
        Classifier("hoeffding-tree", text=["country"]).fit(frame, labels)
    with pytest.raises(ValueError, match="collect"):
        Classifier().fit(pl.from_pandas(frame).lazy(), labels)
