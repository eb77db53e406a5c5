"""Seeded streams and short ways to run a model on them."""

import numpy as np

from levbag_core import archive
from levbag_core.experts.served import Served
from levbag_core.model import Model
from levbag_core.settings import Settings

BOOSTERS = ["adaboost", "gradient-boosting", "regularized-boosting"]


def new_model(kinds, classes, reserved_bytes=0, **settings):
    """`kinds` has an n for each number and a c for each category."""
    model = Model(Settings(**{"members": 5} | settings), reserved_bytes)
    for kind in kinds:
        model.add_feature(kind == "c")
    for _ in range(classes):
        model.add_class()
    return model


def hits(model, rows, labels, weight=1.0):
    """Test then train, and say which rows were predicted right."""
    probabilities = model.test_then_train(rows, labels, np.full(len(labels), weight))
    assert np.isfinite(probabilities).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1.0, rtol=1e-12)
    return probabilities.argmax(axis=1) == labels


def delayed_hits(model, rows, labels, delay):
    """The same, with each label learned after `delay` more rows have been predicted."""
    asked, taught = np.arange(len(rows)), np.arange(len(rows) - delay)
    order = np.argsort(np.r_[asked, taught + delay + 0.5])
    index, is_asked = np.r_[asked, taught][order], order < len(rows)
    told, ages = np.where(is_asked, -1, labels[index]), np.minimum(index, delay)
    answers = np.empty((len(rows), len(model.experts), model.n_classes), np.float32)
    served = Served(answers, index, ~is_asked)
    probabilities, _ = model.answer(rows[index], told, np.ones(len(index)), ages, served=served)
    return probabilities[is_asked].argmax(axis=1) == labels


def packed(model):
    return b"".join(archive.pack(model.export()))


def in_order_of_appearance(values):
    _, first, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[inverse]


def checkerboard(count, seed=1, features=2):
    """Uniform numbers, of which the first two give a class that takes a deep tree to learn."""
    rows = np.random.default_rng(seed).random((count, features))
    return rows, ((rows[:, 0] > 0.3) ^ (rows[:, 1] > 0.6)).astype(np.int32)


def tree_records(model, record, part="nodes", member=0):
    """A member's nodes, root first."""
    return model.export().arrays[f"tree{member}.{part}"].view(record.dtype)[::-1]


def payment_frame(count, seed=1):
    """A DataFrame and its labels. `web` is noise, and the columns are not in the order of names."""
    import pandas as pd

    random = np.random.default_rng(seed)
    amounts = (100 * random.random(count)).round(2)
    countries = random.choice(["NZ", "AQ", "FR", None], count)
    columns = {"web": random.random(count) < 0.5, "country": countries, "amount": amounts}
    return pd.DataFrame(columns), np.where((amounts > 80) | (countries == "AQ"), "fraud", "ok")
