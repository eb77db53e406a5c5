"""Fixtures for backtests."""

import json
from pathlib import Path

import pytest

from levbag.offline.history import time_queue
from levbag.offline.readers import table
from tests.support.payment_history import write_config, write_csv


@pytest.fixture
def run(levbag):
    """Evaluates rows or a file, and gives the predictions, the summary and what was said."""

    def run(source, *flags, **sections):
        name = source if isinstance(source, str) else write_csv("rows.csv", source)
        outputs = "--predictions", "p.jsonl", "--json"
        status, out, err = levbag("evaluate", name, *write_config(**sections), *outputs, *flags)
        assert status == 0, err
        predictions = list(map(json.loads, Path("p.jsonl").read_text().splitlines()))
        return predictions, json.loads(out), err

    return run


@pytest.fixture
def tiny_buffers(monkeypatch):
    def shrink():
        monkeypatch.setattr(table, "CHUNK_ROWS", 7)
        monkeypatch.setattr(time_queue, "RUNS_MERGED", 3)
        monkeypatch.setattr(time_queue, "BLOCK_ROWS", 5)

    return shrink
