"""`threads` is held to the processors that the process may use."""

import os
import threading

import numpy as np
import pytest

from levbag_core import Classifier


def helpers_started(threads):
    rows = np.random.default_rng(1).random((2000, 3))
    before = set(threading.enumerate())
    model = Classifier(members=8, threads=threads)
    model.partial_fit(rows, rows[:, 0] > 0.5)
    return len(set(threading.enumerate()) - before)


@pytest.mark.parametrize("allowed", [1, 2])
def test_threads_are_held_to_the_cpu_affinity(allowed, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)), raising=False)
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 64)
    assert helpers_started(threads=8) == allowed - 1


def test_threads_are_held_to_a_containers_cpu_quota(monkeypatch):
    monkeypatch.setattr("joblib.externals.loky.backend.context._cpu_count_cgroup", lambda _: 1)
    assert helpers_started(threads=8) == 0
