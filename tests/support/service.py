"""`levbag run` as a real process, watched from outside as an operator would."""

import json
import os
import sys
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.ports import free_port
from tests.support.process import ServerProcess

_without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Service(ServerProcess):
    """The service, run in `folder`, which holds its config file, log and (by default) state.

    `config` is written at each start, so a test can change the attribute between two.
    `env` is added to this process's environment.
    """

    def __init__(
        self, config: Mapping[str, Any], folder: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.folder = Path(folder).resolve()
        super().__init__(self.folder / "service.log")
        self.config_file = self.folder / "levbag.yaml"
        self.config: dict[str, Any] = {
            "state_dir": str(self.folder / "state"),
            **config,
            "http": {"listen": f"127.0.0.1:{free_port()}", **config.get("http", {})},
        }
        self.env = dict(env or {})

    def start(self) -> Self:
        """Start the process and return at once: see `wait_leading`."""
        self.config_file.write_text(yaml.safe_dump(self.config, sort_keys=False))
        command = [sys.executable, "-m", "levbag", "run", "--config", str(self.config_file)]
        self._spawn(command, {**os.environ, **self.env})
        return self

    def get(self, path: str) -> str:
        """The body of an HTTP route. An error status raises `urllib.error.HTTPError`."""
        url = f"http://{self.config['http']['listen']}{path}"
        with _without_proxy.open(url, timeout=10) as response:
            body: bytes = response.read()
        return body.decode()

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(self.get("/status"))
        return status

    def metric(self, name: str, /, **labels: str) -> float:
        """The sum of the samples with this name and at least these labels; 0 if there are none."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics"))
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def wait_leading(self, timeout: float = 180) -> Self:
        """The default timeout allows for a first start, which compiles the learners."""
        self.wait_until(lambda: self.status()["state"] == "leading", timeout)
        return self
