"""The benchmarks give arrays straight to the model, yet must report what `evaluate` would."""

from collections import deque
from dataclasses import replace

import pytest

from benchmarks.levbag_passes import baseline_pass, levbag_pass
from benchmarks.segments import total
from benchmarks.shared_folder import claimed, written_whole
from levbag.offline.evaluation import Evaluation
from levbag.offline.source import open_source
from levbag_core.generators import open_stream
from levbag_core.settings import Settings

ROWS = 8192  # two whole batches of a generator, as a shorter one would have other rows
# Features, categories and classes all appear late in it.
GROWING = "JOIN(RBF(0,0),LED(50),2000,500)"


@pytest.mark.parametrize("delay", [0, 1000])
def test_a_pass_over_arrays_scores_as_evaluate_does(delay):
    settings = Settings(members=3)
    with open_source(GROWING, limit=ROWS) as source:
        evaluation = Evaluation(source, settings, delay=delay)
        deque(evaluation.results(), maxlen=0)
    stream = replace(open_stream(GROWING), length=ROWS)
    measured = total(list(levbag_pass(stream, settings, delay)))
    assert measured.accuracy == evaluation.summary()["accuracy"]


@pytest.mark.parametrize("delay", [0, 1000])
def test_the_baseline_repeats_the_latest_label_that_was_revealed(delay):
    stream = replace(open_stream("SEA(50)"), length=ROWS)
    labels = [label for _, batch in stream.batches() for label in batch]
    repeats = sum(old == new for old, new in zip(labels, labels[delay + 1 :], strict=False))
    assert total(list(baseline_pass(stream, delay))).correct == repeats


def test_a_cell_is_made_by_one_claimant_and_once(tmp_path):
    path = tmp_path / "cell"
    with (
        claimed(path, wait=False) as first,
        claimed(path, wait=False) as second,
        written_whole(path) as file,
    ):
        file.write(b"result")
        assert not path.exists()
    with claimed(path, wait=False) as later:
        assert (first, second, later, path.read_bytes()) == (True, False, False, b"result")
