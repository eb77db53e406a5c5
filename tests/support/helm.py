"""Helm on levbag's chart, apart from the user's own Helm and Kubernetes settings."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from tests.support.data import CHECKOUT
from tests.support.programs import program

CHART = CHECKOUT / "helm" / "levbag"

Values = Mapping[str, Any] | Path


class Helm:
    """It knows no cluster until one is written into `kubeconfig`."""

    def __init__(self, folder: Path) -> None:
        self._program = program("helm")
        self._folder = folder
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.touch(0o600)

    def run(self, *arguments: object, values: tuple[Values, ...] = ()) -> Any:
        """Returns the finished process. Later `values` are laid over earlier ones."""
        command = [self._program, *map(str, arguments)]
        for index, layer in enumerate(values):
            file = self._folder / f"values-{index}.yaml"
            file.write_text(layer.read_text() if isinstance(layer, Path) else json.dumps(layer))
            command += ["--values", file]
        env = {"PATH": os.defpath, "HOME": str(self._folder), "KUBECONFIG": str(self.kubeconfig)}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)

    def render(
        self, *values: Values, release: str = "fraud", namespace: str = "default"
    ) -> dict[str, Any]:
        """The chart's objects, by `Kind/name`."""
        done = self.run("template", release, CHART, "--namespace", namespace, values=values)
        assert done.returncode == 0, done.stderr
        objects = filter(None, yaml.load_all(done.stdout, yaml.CSafeLoader))
        return {f"{each['kind']}/{each['metadata']['name']}": each for each in objects}
