import numpy as np
import pytest

from levbag.observability.input_drift import InputDrift
from levbag_core.encoding.table import Table

TYPES = {"amount": "number", "country": "category", "flag": "number", "user": "category"}


class Watched:
    def __init__(self):
        self.now = 0.0
        self.random = np.random.default_rng(1)
        self.drift = InputDrift(lambda: self.now)
        self.drift.follow(TYPES)

    def send(self, seconds, step=1, **changes):
        for _ in range(0, seconds, step):
            self.now += step
            self.drift.observe(Table.from_rows([self.features(changes) for _ in range(20)]))
        return self.drift.scores()

    def features(self, changes):
        features = {
            "amount": self.random.normal(),
            "country": "NZ" if self.random.random() < 0.8 else "AU",
            "flag": 0,
            "user": str(self.random.integers(10**6)),
        }
        return features | {name: change(features[name]) for name, change in changes.items()}


def test_there_is_no_score_before_there_is_a_usual_and_a_low_one_while_nothing_changes():
    watched = Watched()
    assert watched.send(50) == {}
    scores = watched.send(100)
    assert scores.keys() == TYPES.keys()
    assert max(scores.values()) < 0.1


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        ("amount", lambda value: value + 1, 0.38),  # 2 * Phi(1 / 2) - 1
        ("amount", lambda value: None, 1.0),
        ("amount", lambda value: "text", 1.0),
        ("country", lambda value: "AU", 0.8),
        ("country", lambda value: "AQ" if value == "AU" else value, 0.2),
        ("flag", lambda value: 1, 1.0),
        ("flag", lambda value: -1, 1.0),
    ],
    ids=["shifted", "missing", "text", "one value", "new value", "risen", "fallen"],
)
def test_the_score_is_the_share_that_moved_and_names_only_that_feature(name, change, expected):
    watched = Watched()
    watched.send(100)
    scores = watched.send(50, **{name: change})
    assert scores.pop(name) == pytest.approx(expected, abs=0.06)
    assert max(scores.values()) < 0.1


def test_a_lasting_change_becomes_the_usual_within_days():
    watched = Watched()
    watched.send(100)
    assert watched.send(4 * 86_400, step=1000, flag=lambda value: 1)["flag"] < 0.1


def test_a_new_feature_has_no_score_until_it_has_a_past():
    watched = Watched()
    watched.send(100)
    watched.drift.follow(TYPES | {"new": "number"})
    assert "new" not in watched.send(50)


def test_an_unwatched_feature_has_no_score():
    watched = Watched()
    watched.drift = InputDrift(lambda: watched.now, unwatched=["flag"])
    watched.drift.follow(TYPES)
    assert watched.send(100).keys() == TYPES.keys() - {"flag"}
