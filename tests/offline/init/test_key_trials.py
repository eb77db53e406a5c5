import numpy as np

from levbag.offline.init.event_log import KeyedEvents
from levbag.offline.init.key_trials import try_key

ROWS = 8000


def trial(classes_of, delay=0.0):
    random = np.random.default_rng(1)
    keys, times = random.integers(0, 100, ROWS), np.arange(ROWS, dtype=float)
    classes = (random.random(ROWS) < classes_of(keys, times)).astype(np.intp)
    return try_key(KeyedEvents(keys, times, times + delay, classes, {}, 1.0), [300, 3000], 1)


def test_an_event_does_not_see_its_own_label():
    result = trial(lambda keys, times: 0.3)
    assert (result.gain, result.is_conclusive) == (0, True)


def test_a_drift_of_the_whole_stream_is_not_credited_to_the_key():
    assert trial(lambda keys, times: np.where(times // 2000 % 2, 0.8, 0.1)).gain < 0.02


def test_labels_count_only_once_they_have_come():
    def spells(keys, times):
        return np.random.default_rng(2).choice([0.05, 0.9], (100, 8))[
            keys, times.astype(int) // 1000
        ]

    assert trial(spells).gain > 0.2
    assert trial(spells, delay=2000).gain < 0.02
