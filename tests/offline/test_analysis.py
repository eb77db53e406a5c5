import math

import numpy as np
import pytest
from scipy.stats import rankdata, studentized_range
from sklearn.metrics import cohen_kappa_score

from levbag.offline.analysis.ranking import average_ranks, nemenyi
from levbag.offline.analysis.traces import member_pairs


def test_ranks_agree_with_scipy_where_scores_tie():
    scores = np.random.default_rng(1).integers(3, size=(9, 4))
    ranks = average_ranks([dict(zip("abcd", row, strict=True)) for row in scores.tolist()])
    assert list(ranks.values()) == pytest.approx(rankdata(-scores, axis=1).mean(axis=0))


@pytest.mark.parametrize("learners", [2, 3, 17])
def test_the_critical_difference_agrees_with_scipy(learners):
    quantile = studentized_range.ppf(0.95, learners, np.inf) / math.sqrt(2)
    test = nemenyi({str(rank): rank for rank in range(learners)}, sources=14)
    expected = quantile * math.sqrt(learners * (learners + 1) / (6 * 14))
    assert test.critical_difference == pytest.approx(expected, rel=1e-5)


def test_the_verdict_of_the_papers_second_table_follows_from_its_ranks():
    ranks = {"tree": 2.86, "online": 1.79, "adwin": 1.36}
    assert nemenyi(ranks, sources=14).better == [("adwin", "tree"), ("online", "tree")]


def test_few_sources_give_no_verdict_even_for_a_clean_sweep():
    assert nemenyi({"a": 1, "b": 2}, sources=5)[1:] == (6, None, [])
    assert nemenyi({"a": 1, "b": 2}, sources=6).better == [("a", "b")]


def test_each_pair_of_members_has_cohens_kappa_and_their_mean_error():
    random = np.random.default_rng(1)
    truths = random.integers(3, size=200)
    answers = np.where(
        random.random((200, 3)) < 0.6, truths[:, None], random.integers(-1, 3, (200, 3))
    )
    pairs = member_pairs(answers, truths)
    for at, columns in enumerate([[0, 1], [0, 2], [1, 2]]):
        assert pairs.kappa[at] == pytest.approx(cohen_kappa_score(*answers[:, columns].T))
        assert pairs.error[at] == pytest.approx((truths != answers[:, columns].T).mean())


def test_members_that_always_give_one_answer_agree_fully():
    assert member_pairs(np.zeros((5, 2), np.int32), np.ones(5, np.int32)) == ([1.0], [1.0])
