"""One model on the shared broker, for the `deployment` fixture."""

import json
import random

import yaml

from tests.support.forked import ForkedService, run_forked
from tests.support.topics import create_topic, read_committed, send, unique_name


class Deployment:
    """One model on the shared broker: its topics, its replicas and the commands that reach it."""

    def __init__(self, bootstrap, folder, cleanup):
        self.bootstrap = bootstrap
        self.name = unique_name()
        self.events = f"{self.name}-events"
        self.snapshots = folder / "snapshots" / self.name
        self._folder = folder
        self._cleanup = cleanup
        self._replicas = 0

    def replica(self, partitions=1, **sections):
        """A replica that isn't started yet. The first one creates the events topic."""
        if not self._replicas and partitions:
            create_topic(self.bootstrap, self.events, partitions)
        self._replicas += 1
        config = {
            "name": self.name,
            "kafka": {"bootstrap.servers": self.bootstrap},
            "topics": {"events": [self.events]},
            "model": {"members": 3},
            "snapshots": {"url": str(self.snapshots.parent)},
        }
        for key, section in sections.items():
            config[key] = config.get(key, {}) | section
        service = ForkedService(config, self._folder / f"replica-{self._replicas}")
        self._cleanup.callback(service.kill)
        return service

    def send(self, records, **options):
        send(self.bootstrap, self.events, records, **options)

    def send_examples(self, ids, flipped=False):
        """Labeled events of an easy concept."""
        values = ((n, random.Random(n).random()) for n in ids)
        self.send({"id": n, "x": x, "label": (x > 0.5) != flipped} for n, x in values)

    def predictions(self, count=None):
        messages = read_committed(self.bootstrap, f"{self.name}-predictions", count)
        return [json.loads(message.value()) for message in messages]

    def dead_letters(self, count=None):
        return read_committed(self.bootstrap, f"{self.name}-dead-letter", count)

    def command(self, service, *arguments):
        service.config_file.write_text(yaml.safe_dump(service.config))
        return run_forked(*arguments, "--config", service.config_file)
