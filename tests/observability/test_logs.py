"""A user's text stays text in a log entry, and the entry stays on one line."""

import json
import logging

import pytest

from levbag.config.schema import LogConfig
from levbag.observability import logs

AWKWARD = 'a "b"\n<script>\x1b[31m'


@pytest.fixture
def logged(monkeypatch, capsys):
    logger = logging.getLogger("levbag")
    for name in ("handlers", "level", "propagate"):
        monkeypatch.setattr(logger, name, getattr(logger, name))

    def entry(form):
        logs.configure(LogConfig(format=form), "m", [])
        logger.warning("New class %s", AWKWARD, extra={"label": AWKWARD})
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return entry


def test_a_class_name_reads_back_from_a_json_entry(logged):
    entry = json.loads(logged("json"))
    assert (entry["message"], entry["label"]) == (f"New class {AWKWARD}", AWKWARD)


def test_a_class_name_is_escaped_in_a_text_entry(logged):
    line = logged("text")
    assert line.isprintable()
    assert line.endswith(rf'New class a "b"\n<script>\x1b[31m label={json.dumps(AWKWARD)}')
