"""A run passes a tree's oldest splits with SIMD, and a lone row goes node by node."""

import numpy as np
import pytest

from levbag_core.model import Model
from levbag_core.settings import Settings
from levbag_core.tree.layout import NODE_BYTES


def rows_with_gaps(count, random):
    """Three numbers and two categories, of which a fifth are missing."""
    numbers, categories = random.normal(size=(count, 3)), random.integers(5, size=(count, 2))
    labels = (np.sin(2 * numbers).sum(axis=1) + np.cos(2 * categories).sum(axis=1) > 0).astype(int)
    rows = np.hstack([numbers, categories])
    rows[random.random(rows.shape) < 0.2] = np.nan
    return rows, labels


@pytest.mark.parametrize("learner", ["leveraging-bagging", "hoeffding-tree"])
def test_a_run_reaches_the_leaves_that_its_rows_reach_alone(learner):
    random = np.random.default_rng(1)
    model = Model(Settings(learner=learner, members=1, grace_period=20, tie_threshold=0.3))
    for is_category in (False, False, False, True, True):
        model.add_feature(is_category)
    model.add_class()
    model.add_class()
    model.learn(*rows_with_gaps(20_000, random), np.ones(20_000))
    assert model.export().arrays["tree0.nodes"].nbytes > 200 * NODE_BYTES

    rows, _ = rows_with_gaps(64 * 10 + 11, random)
    alone = np.vstack([model.predict(row[None]) for row in rows])
    assert (model.predict(rows) == alone).all()
    assert len(np.unique(alone[:, 0])) > 100
