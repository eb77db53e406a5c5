"""Programs that tests run: from the PATH, or from conda-forge and kept in the user's cache."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

PACKAGES = {
    "docker-compose": "docker-compose=5.5",
    "etcd": "etcd=3.4",
    "helm": "kubernetes-helm=4.2",
    "kube-apiserver": "kubernetes-server=1.34",
    "weed": "seaweedfs=4.18",
}


class ProgramUnavailable(Exception):
    """This machine doesn't have the program, and has no way to get it."""


def program(name: str) -> Path:
    """Where the program is. It is fetched the first time."""
    if not _place(name).exists():
        _fetch([name])
    return _place(name)


def _place(name: str) -> Path:
    if found := shutil.which(name):
        return Path(found)
    return _cache() / PACKAGES[name].replace("=", "-") / name


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "levbag"


def _fetch(names: Sequence[str]) -> None:
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer is None:
        raise ProgramUnavailable(f"put {', '.join(names)} on the PATH, or micromamba to fetch with")
    packages = [PACKAGES[name] for name in names]
    print(f"Fetching {', '.join(packages)} into {_cache()}", file=sys.stderr)
    _cache().mkdir(parents=True, exist_ok=True)
    # A program appears by a rename, so an interrupted download never passes for a whole one.
    with tempfile.TemporaryDirectory(dir=_cache()) as scratch:
        prefix = Path(scratch) / "env"
        # Each is one Go binary, which needs none of its package's dependencies.
        options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel=conda-forge"]
        command = [installer, "create", *options, "--prefix", str(prefix), *packages]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise ProgramUnavailable(f"{installer} could not fetch it: {done.stderr.strip()}")
        for name in names:
            _place(name).parent.mkdir(exist_ok=True)
            (prefix / "bin" / name).replace(_place(name))


if __name__ == "__main__":
    try:
        if missing := [name for name in PACKAGES if not _place(name).exists()]:
            _fetch(missing)
    except ProgramUnavailable as error:
        sys.exit(f"Some tests cannot run: {error}")
