"""A model goes between Python, `evaluate` and the service as one file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from levbag.models.artifact import open_trained
from levbag_core import Classifier
from levbag_core.encoding.table import Table
from tests.cli.conftest import levbag  # noqa: F401
from tests.core.streams import payment_frame
from tests.golden.make import SETS, examples
from tests.golden.reading import Golden
from tests.support.payment_history import payments, spelled, write_config, write_csv

# ruff: noqa: F811 (the fixture)


def evaluated(levbag, source, *flags):
    status, _, err = levbag("evaluate", source, "--predictions", "p.jsonl", "--save", "m", *flags)
    assert status == 0, err
    return [json.loads(line) for line in Path("p.jsonl").read_text().splitlines()]


def test_a_saved_one_carries_on_identically_with_its_names_and_parameters(tmp_path):
    model = Classifier(members=3, categorical=["web"]).fit(*payment_frame(300))
    model.save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert loaded.feature_names_in_.tolist() == model.feature_names_in_.tolist()
    later = payment_frame(300, seed=2)
    assert np.array_equal(loaded.test_then_train(*later), model.test_then_train(*later))


def test_an_unfitted_one_keeps_its_parameters(tmp_path):
    Classifier(members=3, categorical=["shop"], text=["body"]).save(tmp_path / "model")
    loaded = Classifier.load(tmp_path / "model")
    assert repr(loaded) == "Classifier(members=3, categorical=['shop'], text=['body'])"
    assert not hasattr(loaded, "classes_")


def test_a_model_from_evaluate_goes_on_as_evaluate_would_with_its_times_and_aggregates(levbag):
    rows = spelled(payments(600))
    for row in rows[::7]:
        row["amount"] = -999
    input = {"time": "time", "ignore": ["customer", "known"], "missing": [-999]}
    flags = *write_config(input), "--label", "label"
    whole = evaluated(levbag, write_csv("all.csv", rows), *flags)
    expected = [[one["probabilities"][name] for name in ("fraud", "ok")] for one in whole[400:]]
    evaluated(levbag, write_csv("first.csv", rows[:400]), *flags)

    model, rest = Classifier.load("m"), pd.DataFrame(rows[400:])
    rest["time"] = pd.to_datetime(rest["time"]).dt.tz_convert("Asia/Tokyo")
    assert model.feature_names_in_.tolist() == ["amount", "customer", "time"]
    assert len(model.feature_importances_) == 3
    assert model.predict_proba(rest)[0].tolist() == expected[0]
    assert model.test_then_train(rest[:100], rest["label"][:100]).tolist() == expected[:100]
    model.save("again")
    assert open_trained(Path("again").read_bytes()).input.missing == ["-999"]
    model = Classifier.load("again")
    assert model.test_then_train(rest[100:], rest["label"][100:]).tolist() == expected[100:]
    with pytest.raises(ValueError, match="row 0 of X: the time in 'time' is not a time"):
        model.predict(rest.assign(time="soon"))


def test_its_classes_are_text_in_any_spelling_and_its_threshold_stays_put(levbag):
    frame, labels = payment_frame(900)
    frame.assign(label=(labels == "fraud") * 1).to_csv("rows.csv", index=False)
    Path("c.yaml").write_text("model: {members: 2, flag_rate: 0.1, positive_class: 1}")
    evaluated(levbag, "rows.csv", "--config", "c.yaml")
    model, (frame, labels) = Classifier.load("m"), payment_frame(900, seed=2)
    flagged = model.predict(frame)
    assert 0.05 < np.mean(flagged == "1") < 0.15
    assert model.score(frame, flagged.astype(float)) == 1
    assert model.partial_fit(frame[:3], [1, 0.0, 2]).classes_.tolist() == ["0", "1", "2"]
    with pytest.raises(ValueError, match="knows its features only by name"):
        model.predict(frame.to_numpy())
    with pytest.warns(UserWarning, match="fit forgets the loaded model"):
        model.fit(frame, labels)


def test_every_stored_model_and_snapshot_opens_and_answers_as_its_champion():
    golden = SETS.parent
    frame = pd.DataFrame([row for row, _ in examples(range(20))], columns=["x", "colour", "rare"])
    files = [*golden.glob("*/*/trained.levbag"), *golden.glob("*/*/snapshots/*")]
    assert len(files) > 8
    for path in files:
        model, trained = Classifier.load(path), open_trained(path.read_bytes())
        learner = trained.restore()
        assert model.classes_.tolist() == sorted(learner.classes)
        assert model.feature_types_ == learner.feature_types
        if trained.aggregates is None and model.n_features_in_ == 3:
            expected = learner.predict(Table.from_rows(frame.to_dict("records"))).probabilities
            assert np.array_equal(
                model.predict_proba(frame), expected[:, np.argsort(learner.classes)]
            )


def test_the_service_reads_the_categories_of_an_array_as_its_events_spell_them(tmp_path):
    values = ["NZ", "1010", 7, " padded ", 2.5, '"q"']
    rows, labels = [[0.5, value] for value in values] * 60, list(range(6)) * 60
    model = Classifier(members=3, categorical=[1], max_memory="8MiB").fit(rows, labels)
    model.save(tmp_path / "model")
    learner = open_trained((tmp_path / "model").read_bytes()).restore()
    events = Table.from_rows([{"x0": 0.5, "x1": value} for value in values])
    assert np.array_equal(learner.predict(events).probabilities, model.predict_proba(rows[:6]))
    assert not learner.schema.is_literal
    assert learner.schema.vocabulary.budget == 2**19


def test_the_service_opens_what_release_0_1_saved():
    golden = Golden(SETS / "0.1")
    asked = [dict(zip(("x0", "x1", "x2"), row, strict=True)) for row, _ in examples(range(-20, 0))]
    for name, recorded in golden.recorded["classifiers"].items():
        learner = open_trained(
            (golden.folder / f"classifiers/{name}.levbag").read_bytes()
        ).restore()
        found = learner.predict(Table.from_rows(asked)).probabilities[
            :, np.argsort(learner.classes)
        ]
        np.testing.assert_allclose(found, recorded["predictions"], atol=1e-6)
