"""The released levbag, taken from this repository's history and installed apart from it."""

import os
import subprocess
import sys
import venv
from pathlib import Path

from tests.support.data import CHECKOUT

COMMIT = "8c633d08ae2e3a67ab2798d3a8c7014222e1c31a"

_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "levbag"


def export(folder: Path, *paths: str) -> Path:
    """Writes the release's files into the folder: all of them, or those under `paths`."""
    archive = subprocess.run(
        ["git", "-C", CHECKOUT, "archive", COMMIT, *paths], capture_output=True
    )
    if archive.returncode:
        raise RuntimeError(
            f"This test needs the commit {COMMIT[:7]}, and git says: {archive.stderr.decode()}"
            "In a shallow clone, run `git fetch --unshallow`."
        )
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


class Release:
    """A virtual environment in the user's cache, with the dependencies of the release's lock."""

    def __init__(self) -> None:
        self.folder = _CACHE / f"release-{COMMIT[:7]}-{sys.implementation.cache_tag}"
        self.source = self.folder / "source"
        self.python = self.folder / "bin" / "python"
        # PYTHONPATH could put the checkout's code before the installed one.
        self.env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def install(self) -> None:
        """Also compiles its learners. Only the first call on a machine takes long."""
        finished = self.folder / "installed"
        if not finished.exists():
            venv.create(self.folder, clear=True, symlinks=True)
            export(self.source)
            pip = [sys.executable, "-m", "pip", "--python", self.python]
            lock = self.source / "requirements.lock"
            self.run(*pip, "install", "--no-compile", "--constraint", lock, self.source)
            finished.touch()
        self.run(self.python, "-c", "from levbag_core.model import warm_up; warm_up()")

    def run_script(self, name: str, *arguments: object) -> str:
        """Runs a file of `in_release/` on the release's code, and returns its output."""
        return self.run(self.python, Path(__file__).with_name("in_release") / name, *arguments)

    def run(self, *command: object) -> str:
        done = subprocess.run(
            list(map(str, command)), cwd=self.folder, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout
