"""The default's weighted votes, against a plain twin and with labels that come late."""

import numpy as np
import pytest

from levbag_core.engines.hoeffding import vote_weights
from levbag_core.engines.hoeffding.vote_weights import Schemes
from tests.core.streams import delayed_hits, hits, new_model


def in_runs(count, seed=1):
    """Features that wander slowly, and labels that follow them and a hidden one."""
    random = np.random.default_rng(seed)
    walk = np.cumsum(random.normal(size=(count, 4)), axis=0) * 0.2
    rows = np.sin(walk) + 0.1 * random.normal(size=walk.shape)
    return rows[:, :3], (np.sin(walk).sum(axis=1) > 0).astype(np.int32)


def schemes_of(model):
    return model.export().arrays["schemes"].view(Schemes.dtype)[0]


def test_the_votes_are_those_of_the_scheme_with_the_least_recent_loss():
    rows, labels = in_runs(1500)
    model = new_model("nnn", 2, members=12, calibrate=False)
    memory, sharpness, slack, _ = np.transpose(vote_weights._SCHEMES)
    losses, scores, count, compared = np.zeros((12, 8)), np.zeros(8), 0, 0
    for row, label in zip(rows, labels, strict=True):
        (served,) = model.test_then_train([row], [label], [1.0])
        answers = model._engine.latest_answers()[:, :, 0].astype(float)
        if model._counters["trained"] == count:
            continue
        lowest = losses.min(axis=0)
        votes = answers.T @ np.exp(
            np.maximum(-sharpness * (losses - lowest) / (lowest + slack), -20)
        )
        votes /= np.maximum(votes.sum(axis=0), 1e-30)
        if np.diff(np.sort(scores))[0] > 1e-5:
            np.testing.assert_allclose(served, votes[:, scores.argmin()], atol=1e-3)
            compared += 1
        scores += (((votes - np.eye(2)[label][:, None]) ** 2).sum(axis=0) - scores) / 1000
        rate = np.maximum(1 / memory, 1 / (count + 20))
        losses += rate * ((1 - answers[:, [label]]) ** 2 - losses)
        count += 1
    assert compared > 1000


def test_fast_weights_win_on_runs_and_are_not_served_once_labels_come_late():
    rows, labels = in_runs(30_000)
    prompt, late, plain, plain_late = (
        new_model("nnn", 2, members=25, learner=learner)
        for learner in ("levbag", "levbag", "leveraging-bagging", "leveraging-bagging")
    )
    assert hits(prompt, rows, labels).mean() > hits(plain, rows, labels).mean() + 0.01
    assert schemes_of(prompt)["greatest_age"][schemes_of(prompt)["chosen"]] < 100
    accuracy = delayed_hits(late, rows, labels, 1000).mean()
    assert accuracy > delayed_hits(plain_late, rows, labels, 1000).mean() - 0.005
    assert (schemes_of(late)["age"], schemes_of(late)["chosen"]) == (pytest.approx(1000), 0)


def test_members_can_be_asked_one_by_one():
    rows, labels = in_runs(3000)
    model = new_model("nnn", 2, members=7, learner="leveraging-bagging")
    assert (model.member_predictions(rows[:3]) == -1).all()
    hits(model, rows, labels)
    chosen, chances = model.member_predictions(rows[-200:]), model.predict(rows[-200:])
    assert chosen.shape == (200, 7)
    assert (chances[(chosen == 1).all(axis=1), 1] > 0.5).all()
    assert 0 < (chosen.min(axis=1) < chosen.max(axis=1)).sum() < 200
