import json

import pytest

from levbag.batch.refusals import BadEvent
from levbag.codecs.decoder import Decoder
from levbag.config.schema import InputConfig
from levbag.snapshots.snapshot import digest
from levbag_core.learning.learner import Learner
from levbag_core.settings import Settings


class Line:
    """A decoder and a learner, as the service joins them."""

    def __init__(self, model=None, **input):
        self.config = InputConfig(**input)
        self.decoder = Decoder(self.config)
        self.learner = Learner(Settings(**{"members": 3, **(model or {})}), self.config)

    def send(self, *records, key=None):
        """For each record, what was served or the `BadEvent`."""
        results = []
        for record in records:
            value = record if isinstance(record, bytes) else json.dumps(record).encode()
            try:
                event = self.decoder.decode(value, key)
                self.learner.serve(event)
                results.append(event)
            except BadEvent as refusal:
                results.append(refusal)
        self.learner.flush()
        return [result if isinstance(result, BadEvent) else result.served for result in results]

    def digest(self):
        return digest(self.learner.export())


@pytest.fixture
def line():
    return Line
