"""Runs the tutorial's commands as the page has them, and compares their output with the page's."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.ports import free_port
from tests.support.process import ServerProcess
from tests.support.topics import unique_name

PAGE = Path(__file__).parents[2] / "docs/tutorials/fraud.md"
COMMAND = re.compile(r"^\$ (.*<<END\n(?s:.*?)^END|.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
DECIMAL = r"\d+\.\d+(?:e-\d+)?%?"
STATUS_TIMEOUT = 60  # seconds
TOLERANCE = 0.1  # of a figure from 0 to 1, since any change to the learner moves them a little


class SecondTerminal(ServerProcess):
    """A shell command that is left running."""

    def __init__(self, command, folder, env):
        super().__init__(folder / "service.log")
        self._command, self._env = command, env

    def start(self):
        self._spawn(["bash", "-c", f"exec {self._command}"], self._env)
        return self


def steps(page):
    """Each command of the page's console blocks, with the output that is shown for it."""
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        yield from COMMAND.findall(block)


def agrees(shown, output):
    """`...` stands for any text, or alone for any lines. Decimals need only be near."""
    pattern = ""
    for part in re.split(rf"(^\.\.\.\n|\.\.\.|{DECIMAL})", shown, flags=re.MULTILINE):
        wildcard = {"...\n": r"(?:.*\n)*?", "...": ".*"}.get(part)
        pattern += wildcard or (f"({DECIMAL})" if re.fullmatch(DECIMAL, part) else re.escape(part))
    if (found := re.fullmatch(pattern, output)) is None:
        return False
    expected = list(map(ratio, re.findall(DECIMAL, shown)))
    return list(map(ratio, found.groups())) == pytest.approx(expected, abs=TOLERANCE)


def ratio(decimal):
    return float(decimal[:-1]) / 100 if decimal.endswith("%") else float(decimal)


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ("a\nb\nrecall 75.00% of 12 in 3 s\n", True),
        ("recall 55.00% of 12 in 3 s\n", False),
        ("recall 70.00% of 13 in 3 s\n", False),
        ("recall 70.00% of 12 in 3 s\nmore\n", False),
    ],
)
def test_only_what_the_page_leaves_out_may_differ(output, verdict):
    assert agrees("...\nrecall 70.00% of 12 in ...\n", output) is verdict


@pytest.mark.skipif(
    not all(map(shutil.which, ("kcat", "curl", "jq"))), reason="kcat, curl or jq is not installed"
)
def test_the_tutorial_goes_as_the_page_says(bootstrap, tmp_path):
    name, listen = unique_name(), f"127.0.0.1:{free_port()}"
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "LEVBAG_HTTP__LISTEN": listen,
        "no_proxy": "127.0.0.1",
    }

    def on_this_broker(text):
        """Other tests share it, so the model and its topics get names of their own."""
        text = text.replace("127.0.0.1:9092", bootstrap).replace("127.0.0.1:9464", listen)
        return re.sub(r"payments(?=-)|(?<=name: )payments", name, text)

    def run(command):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=tmp_path,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=200,
        )
        return done.stdout + (f"exit status {done.returncode}" if done.returncode else "")

    service, config = None, tmp_path / "fraud.yaml"
    with ExitStack() as stack:
        for command, shown in steps(on_this_broker(PAGE.read_text())):
            if command.startswith("levbag run"):
                service = stack.enter_context(SecondTerminal(command, tmp_path, env))
                continue
            output, deadline = run(command), time.monotonic() + STATUS_TIMEOUT
            # The service may take a moment to reach the status that the page shows.
            while command.startswith("curl") and not agrees(shown, output):
                assert service.running, service.log()
                assert time.monotonic() < deadline, f"{output}\nThe page shows:\n{shown}"
                time.sleep(0.2)
                output = run(command)
            assert agrees(shown, output), f"$ {command}\n{output}\nThe page shows:\n{shown}"
            if command.startswith("levbag init"):
                config.write_text(on_this_broker(config.read_text()))
        assert service.stop() == 0
