"""A model and its Kafka user, of the same name, on the secured broker."""

import re
import sys
from pathlib import Path
from threading import Timer

import pytest
import yaml

from levbag.cli.main import main
from levbag.cli.wiring import build_replica
from levbag.config.loading import load_config
from levbag.errors import Failure
from levbag_core.model import warm_up
from tests.support.service import Service
from tests.support.topics import create_topic, unique_name

PAGE = Path(__file__).parents[2] / "docs/reference/kafka.md"
KEEP_FOR_EVER = {"retention.ms": -1, "retention.bytes": -1}


def documented_acls(name, heading="ACLs"):
    """The ACLs in the table under a heading of the docs, for a model of this name."""
    section = PAGE.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return [
        (operation, kind, resource.replace("<input>", "<name>-events").replace("<name>", name))
        for operations, kind, names in re.findall(r"^\| (.+?) \| (.+?) \| (`.+?) \|", section, re.M)
        for operation in operations.split(", ")
        for resource in re.findall("`(.+?)`", names)
    ]


class Tenant:
    def __init__(self, broker, folder):
        self.broker = broker
        self.name = unique_name()
        self.events = f"{self.name}-events"
        self.acls = documented_acls(self.name)
        self._folder = folder

    def create_topics(self):
        for suffix in ("events", "predictions", "dead-letter", "journal", "control", "handover"):
            create_topic(self.broker.bootstrap, f"{self.name}-{suffix}", config=KEEP_FOR_EVER)

    def service(self, kafka, **sections):
        """Not started yet, but its config file is written."""
        config = {"name": self.name, "kafka": kafka, "topics": {"events": [self.events]}}
        service = Service(config | {"model": {"members": 2}} | sections, self._folder)
        service.config_file.write_text(yaml.safe_dump(service.config))
        return service

    def command(self, service, *arguments):
        """The exit status of a command, run in this process to save its start-up."""
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ending:  # noqa: PT012
            patch.setattr(sys, "argv", ["levbag", *arguments, "--config", str(service.config_file)])
            main()
        return ending.value.code

    def failure_of_run(self, service):
        """The message with which the service stops. Fails if it goes on waiting."""
        try:
            replica = build_replica(load_config(service.config_file))
        except Failure as failure:
            return str(failure)
        warm_up()
        timer = Timer(30, replica.stop)
        timer.start()
        try:
            with pytest.raises(Failure) as failure:
                replica.run()
        finally:
            timer.cancel()
        return str(failure.value)
