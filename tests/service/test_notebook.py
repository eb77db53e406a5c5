"""One real table gives one set of probabilities: in Python, in `evaluate` and on a real broker."""

import json

import numpy as np
import pandas as pd
import polars as pl

from levbag_core import Classifier
from tests.support.forked import run_forked

TRAINED = 6000  # rows, of 7,043


def probabilities(predictions):
    return [[one["probabilities"].get(name, 0) for name in ("No", "Yes")] for one in predictions]


def test_telco_churn_goes_from_pandas_to_the_service_and_back(deployment, data_dir, tmp_path):
    path, roles = data_dir / "telco-churn.csv", ["customerID", "Churn"]
    table, same = pd.read_csv(path), pl.read_csv(path)
    frame, labels = table.drop(columns=roles), table["Churn"]
    whole = Classifier()
    expected = whole.test_then_train(frame, labels)
    assert np.array_equal(Classifier().test_then_train(same.drop(roles), same["Churn"]), expected)
    flags = "--id", roles[0], "--label", roles[1], "--predictions", tmp_path / "p.jsonl"
    assert run_forked("evaluate", path, *flags).returncode == 0
    lines = (tmp_path / "p.jsonl").read_text().splitlines()
    assert probabilities(map(json.loads, lines[1:])) == expected[1:].tolist()

    first = Classifier().fit(frame[:TRAINED], labels[:TRAINED])
    first.save(tmp_path / "churn.levbag")
    sections = {"input": {"id": roles[0], "label": roles[1]}, "model": {"members": 25}}
    service = deployment.replica(**sections).start().wait_leading()
    done = deployment.command(service, "snapshot", "import", tmp_path / "churn.levbag")
    assert done.returncode == 0, done.stderr
    rest = table[TRAINED:]
    deployment.send([*rest.drop(columns="Churn").to_dict("records"), *rest.to_dict("records")])
    served = probabilities(deployment.predictions(2 * len(rest)))
    assert served[: len(rest)] == first.predict_proba(frame[TRAINED:]).tolist()
    assert served[len(rest) :] == expected[TRAINED:].tolist()

    assert service.stop() == 0
    back = Classifier.load(
        max(deployment.snapshots.glob("*.levbag"), key=lambda p: p.stat().st_mtime)
    )
    assert np.array_equal(back.predict_proba(table), whole.predict_proba(frame))
