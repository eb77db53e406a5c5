import json
from types import SimpleNamespace

import pytest

from levbag.codecs.decoder import Decoder
from levbag.config.input import InputConfig
from levbag.offline.roles import ColumnFlags
from levbag.offline.source import open_source


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file with no telling name, and read all of it."""

    def read(content, config=None, limit=None, hints=None, **flags):
        path = tmp_path / "rows"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        config = InputConfig.model_validate(config or {})
        with open_source(str(path), config, ColumnFlags(**flags), hints, limit=limit) as source:
            records = list(source.records())
        decoder = Decoder(source.input)
        events = [decoder.decode(record.value, record.key) for record in records]
        return SimpleNamespace(
            records=records,
            objects=[json.loads(record.value) for record in records],
            events=events,
            features=[event.features for event in events],
            labels=[event.label for event in events],
            ids=[event.id for event in events],
            input=source.input,
            notes=" ".join(source.notes),
            problems=list(source.rejections.describe()),
        )

    return read


@pytest.fixture
def served():
    """Run an evaluation, and give each event's id, prediction and probabilities."""

    def served(evaluation):
        rows = []
        for result in evaluation.results():
            answers = result.served.predictions.champion
            rows += zip(result.served.ids, answers.predicted(), answers.by_class(), strict=True)
        return rows

    return served
