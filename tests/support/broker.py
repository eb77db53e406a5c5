"""A real one-node Apache Kafka, run from its own jars on the loopback interface.

`python -m tests.support.broker` runs one until Ctrl-C.
"""

import argparse
import base64
import contextlib
import re
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from tests.support.jars import JavaUnavailable, classpath
from tests.support.ports import free_port, is_free
from tests.support.process import ServerProcess

POM = Path(__file__).with_name("kafka.pom.xml")

# Without the optimising compiler the broker starts sooner and leaves more CPU to the tests.
QUICK_START = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

# What any single node needs, wherever it runs, and what keeps tests quick and strict.
ONE_NODE = {
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "auto.create.topics.enable": "false",
}


class KafkaNode(ServerProcess):
    """One Kafka process, whose data, settings and log live in `folder`."""

    def __init__(
        self, folder: Path, properties: Mapping[str, object], java_options: Sequence[str]
    ) -> None:
        self.folder = Path(folder).resolve()
        super().__init__(self.folder / "broker.log")
        self.cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self._java_options = java_options
        settings = {
            "controller.listener.names": "CONTROLLER",
            "log.dirs": self.folder / "data",
            # A killed broker can register again only once its old session has run out.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 250,
            **properties,
        }
        self.properties = {key: str(value) for key, value in settings.items()}

    def start(self) -> Self:
        """Start on the folder's data, if it has any, and return once clients are served."""
        settings = self.folder / "server.properties"
        settings.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        java = ["java", *self._java_options, "-Dlog4j2.level=INFO", "-cp", classpath(POM)]
        if not (Path(self.properties["log.dirs"]) / "meta.properties").exists():
            self._format_storage(java, settings)
        self._spawn([*java, "kafka.Kafka", str(settings)])
        self.wait_until(lambda: "Kafka Server started" in self.log(), timeout=120, interval=0.1)
        return self

    def _format_storage(self, java: Sequence[str], settings: Path) -> None:
        options = [f"--cluster-id={self.cluster_id}", f"--config={settings}"]
        if "controller" in self.properties["process.roles"]:
            options.append("--standalone")
        tool = subprocess.run(
            [*java, "kafka.tools.StorageTool", "format", *options], capture_output=True, text=True
        )
        if tool.returncode:
            raise RuntimeError(f"Kafka could not format its storage:\n{tool.stdout}{tool.stderr}")


class Controller(KafkaNode):
    """For a broker that will be killed, as a cluster's controllers outlive one of its brokers."""

    def __init__(self, folder: Path) -> None:
        self.address = f"127.0.0.1:{free_port()}"
        settings = {
            "process.roles": "controller",
            "node.id": 0,
            "listeners": f"CONTROLLER://{self.address}",
            "advertised.listeners": f"CONTROLLER://{self.address}",
            "controller.quorum.bootstrap.servers": self.address,
        }
        super().__init__(folder, settings, QUICK_START)

    def has_fenced_the_broker(self) -> bool:
        """Whether the latest change to the broker's registration put it out of service."""
        return re.findall(r"fenced=(-?1)\b", self.log())[-1:] == ["1"]


class LocalBroker(KafkaNode):
    """A broker that is its own controller, unless it is given one.

    `properties` are Kafka's own and override ours. They are written at each start, so a test can
    change the attribute between two. For a further listener, extend the defaults:
    `broker.properties["listeners"] += ",SSL://127.0.0.1:..."`, and `advertised.listeners` alike.
    """

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        properties: Mapping[str, object] | None = None,
        *,
        java_options: Sequence[str] = QUICK_START,
        controller: Controller | None = None,
    ) -> None:
        self.port = port or free_port()
        self.bootstrap = f"127.0.0.1:{self.port}"
        self.controller = controller
        quorum = controller.address if controller else f"127.0.0.1:{free_port()}"
        listeners = f"PLAINTEXT://{self.bootstrap}"
        if controller is None:
            listeners += f",CONTROLLER://{quorum}"
        settings = {
            **ONE_NODE,
            "process.roles": "broker" if controller else "broker,controller",
            "node.id": 1,
            "listeners": listeners,
            "advertised.listeners": listeners,
            "controller.quorum.bootstrap.servers": quorum,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            **(properties or {}),
        }
        super().__init__(folder, settings, java_options)
        if controller:
            self.cluster_id = controller.cluster_id


def main() -> None:
    parser = argparse.ArgumentParser(description="Run a throwaway Apache Kafka until Ctrl-C.")
    parser.add_argument("--port", type=int, default=9092)
    port = parser.parse_args().port
    if not is_free(port):
        sys.exit(f"Port {port} is in use: stop what holds it, or choose another port.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            contextlib.suppress(KeyboardInterrupt),
            tempfile.TemporaryDirectory(prefix="levbag-broker-") as folder,
            LocalBroker(Path(folder), port) as broker,
        ):
            print(f"Kafka is ready on {broker.bootstrap}. Its log is {broker.log_file}.")
            print("Ctrl-C stops it and deletes its data.", flush=True)
            status = broker.process.wait()
            sys.exit(f"Kafka exited with status {status}:\n{broker.log()[-2000:]}")
    except JavaUnavailable as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
