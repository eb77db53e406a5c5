"""The network learns what needs its hidden units, on numbers of any scale, in bounded memory."""

from dataclasses import replace

import numpy as np
import pytest

from levbag_core.experts.network.layout import HIDDEN, KNOTS, SLOTS
from levbag_core.experts.served import Served
from levbag_core.model import Model
from levbag_core.retuning import retuned
from levbag_core.tokens import Tokens
from tests.core.streams import checkerboard, hits, in_order_of_appearance, new_model, packed


def network(kinds, classes=2, **settings):
    return new_model(kinds, classes, experts="network", **settings)


def part(model, name):
    return model.export().arrays[f"network.{name}"]


@pytest.mark.parametrize("stretch", [np.copy, lambda x: 1e12 + x * 1e3, lambda x: np.exp(30 * x)])
def test_it_learns_an_interaction_whatever_the_numbers_scale(stretch):
    rows, labels = checkerboard(8000)
    assert hits(network("nn"), stretch(rows), labels)[4000:].mean() > 0.95


def test_its_answer_is_that_of_a_plain_twin():
    random = np.random.default_rng(1)
    rows = np.c_[random.normal(size=900), np.arange(900) % 5]
    rows[random.random(rows.shape) < 0.1] = np.nan
    model = network("nc", 3)
    hits(model, rows, random.integers(3, size=900))
    weights, outputs, knots = (part(model, name) for name in ("rows", "outputs", "knots"))

    def twin(number, code):
        shares = np.zeros(len(weights))
        shares[[0, 1 + SLOTS + (0 if np.isnan(code) else 1 + int(code))]] = 1
        if np.isnan(number):
            shares[1] = 1
        else:
            shares[2 : 2 + KNOTS] = [np.interp(number, knots[0], one) for one in np.eye(KNOTS)]
        hidden, direct = np.split(shares @ weights[:, : HIDDEN + 3], [HIDDEN])
        scores = np.exp(direct + outputs[:3, :HIDDEN] @ hidden.clip(min=0))
        return scores / scores.sum()

    served = Served(np.empty((60, 1, 3), np.float32), np.arange(60), np.zeros(60, np.bool_))
    model.answer(rows[:60], np.full(60, -1), np.zeros(60), served=served)
    np.testing.assert_allclose(served.answers[:, 0], [twin(*row) for row in rows[:60]], atol=1e-4)


def test_knots_lie_among_the_rare_values_of_a_number_that_is_mostly_zero():
    random = np.random.default_rng(1)
    values = np.where(random.random(5000) < 0.9, 0, random.uniform(1, 2, 5000))
    model = network("n")
    hits(model, values[:, None], values > 1.5)
    assert ((part(model, "knots") > 1) & (part(model, "knots") < 2)).sum() >= 8


def test_each_of_a_categorys_many_values_is_learned():
    random = np.random.default_rng(1)
    values = in_order_of_appearance(random.integers(500, size=20_000))
    labels = random.integers(4, size=500)[values]
    assert hits(network("c", 4), values[:, None], labels)[-5000:].mean() > 0.99


def test_the_sample_is_of_the_whole_past():
    model = network("n", max_memory="2MiB")
    hits(model, np.arange(30_000.0)[:, None], np.arange(30_000) % 2)
    sample = part(model, "sample_rows")[:, 0]
    assert 500 < len(sample) < 3000
    counts = np.histogram(sample, bins=4, range=(0, 30_000))[0]
    np.testing.assert_allclose(counts / len(sample), 0.25, atol=0.05)


def test_new_words_are_still_learned_once_the_table_is_full_and_outlast_a_restore_and_a_widening():
    def run(model, keys):
        ends = np.arange(1, len(keys) + 1, dtype=np.int32)
        tokens = Tokens(ends - 1, ends, keys.astype(np.uint32), np.ones(len(keys), np.float32))
        rows, labels = np.full((len(keys), model.n_features), np.nan), keys % 3 == 0
        return model.answer(rows, labels, np.ones(len(keys)), tokens=tokens).choices == labels

    model = network("", max_memory="1MiB")
    run(model, np.arange(5000))
    assert len(part(model, "word_keys")) < 5000
    assert model.nbytes <= 2**20 / 8 + 1000
    restored, later = Model.restore(model.export()), np.tile(np.arange(9000, 9050), 60)
    assert run(model, later)[-500:].all()
    run(restored, later)
    assert packed(restored) == packed(model)
    model.add_feature(False)
    model = Model.restore(retuned(model.export(), replace(model.settings, max_memory="8MiB")))
    assert run(model, later[:100]).all()
