"""levbag as a user gets it: installed away from the checkout, and quick to answer."""

import os
import re
import subprocess
import sys
import tomllib
import venv

import pytest

from tests.support.data import CHECKOUT

LOCK = CHECKOUT / "requirements.lock"


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def outside(tmp_path_factory):
    """An empty virtual environment. Sharing it saves installing the dependencies twice."""
    folder = tmp_path_factory.mktemp("outside")
    venv.create(folder, symlinks=True)
    return folder


@pytest.fixture(params=["wheel", "git"])
def package(request, tmp_path):
    if request.param == "git":
        return f"git+{CHECKOUT.as_uri()}"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", CHECKOUT, cwd=tmp_path)
    (wheel,) = tmp_path.glob("levbag-*.whl")
    return wheel


@pytest.mark.install
@pytest.mark.timeout(600)
def test_the_demo_runs_from_an_installed_package(package, outside, tmp_path):
    pip = [sys.executable, "-m", "pip", "--python", outside / "bin" / "python"]
    run(*pip, "uninstall", "--yes", "levbag", cwd=tmp_path)
    run(*pip, "install", "--no-compile", "--constraint", LOCK, package, cwd=tmp_path)

    demo = run(outside / "bin" / "levbag", "demo", "--seconds", "10", cwd=tmp_path)

    assert re.search(r"Learned [1-9][\d,]* events", demo.stdout)
    assert "Traceback" not in demo.stderr


def test_help_imports_no_heavy_library(tmp_path):
    done = run(sys.executable, "-X", "importtime", "-m", "levbag", "--help", cwd=tmp_path)

    imported = set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))
    assert "levbag" in imported
    assert not imported & {"numba", "numpy", "confluent_kafka", "pydantic"}


def test_the_lock_pins_every_declared_dependency():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    lists = [
        project["project"]["dependencies"],
        *project["project"].get("optional-dependencies", {}).values(),
        *project["dependency-groups"].values(),
    ]
    declared = {package_name(requirement) for each in lists for requirement in each}
    pinned = {package_name(line) for line in LOCK.read_text().splitlines() if line[:1].isalnum()}

    assert declared <= pinned, "run `make lock`"


def test_the_lock_names_no_download_address():
    assert "://" not in LOCK.read_text()


def package_name(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()
