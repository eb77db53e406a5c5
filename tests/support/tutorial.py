"""Follows a tutorial as its reader would, and compares what happens with what the page shows.

The code blocks under numbered headings (`## 1. ...`) are run in page order, in one folder. The
other sections, on installing and cleaning up, are not run.

| Block | Is |
|---|---|
| `console` | Commands after `$ `, each followed by its output |
| `sh` | Commands that must succeed, whatever they print |
| `pycon` | A doctest. All of a page's share one namespace |
| Any other | Written to a file, if the text before it ends with "as `NAME`:" |

`levbag run` is left running, and the next step starts once the service leads.
"""

import contextlib
import doctest
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self
from unittest import mock

import pytest

from tests.support.ports import free_port
from tests.support.process import ServerProcess

NUMBERED_SECTION = re.compile(r"^## \d+\. .*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)
BLOCK = re.compile(r"(?:as\s`([^`\n]+)`:\n\n)?^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# A command ends with its here-document, or with the first line that doesn't end in \ or |.
COMMAND = r".*<<'?END'?\n(?s:.*?)^END$|(?:.*[\\|]\n)*.+"
MODEL_NAME = re.compile(r"(?<![\w-])[a-z]+(?=-(?:events|labels|predictions)\b)|(?<=name: )[a-z]+\b")
DECIMAL = r"\d+\.\d+(?:e-\d+)?%?"
NOTES = r"(?:Note: .*\n)*?"
TOLERANCE = 0.1  # of a figure from 0 to 1, since any change to the learner moves them a little
SETTLE_TIMEOUT = 60  # seconds


class Block(NamedTuple):
    file_name: str
    language: str
    text: str


def blocks(page: str) -> Iterator[Block]:
    for section in NUMBERED_SECTION.findall(page):
        yield from map(Block._make, BLOCK.findall(section))


def agrees(shown: str, output: str) -> bool:
    """`...` stands for any text, or alone for any lines. Decimals need only be near.

    The output may have lines that start with `Note:` beside those that are shown.
    """
    wildcards = {"...\n": r"(?:.*\n)*?", "...": ".*", "\n": rf"\n{NOTES}"}
    pattern = NOTES
    for part in re.split(rf"(^\.\.\.\n|\.\.\.|\n|{DECIMAL})", shown, flags=re.MULTILINE):
        literal = f"({DECIMAL})" if re.fullmatch(DECIMAL, part) else re.escape(part)
        pattern += wildcards.get(part, literal)
    if (found := re.fullmatch(pattern, output)) is None:
        return False
    expected = list(map(_ratio, re.findall(DECIMAL, shown)))
    return list(map(_ratio, found.groups())) == pytest.approx(expected, abs=TOLERANCE)


def _ratio(decimal: str) -> float:
    return float(decimal[:-1]) / 100 if decimal.endswith("%") else float(decimal)


class NearOutputChecker(doctest.OutputChecker):
    def check_output(self, want: str, got: str, optionflags: int) -> bool:
        return super().check_output(want, got, optionflags) or agrees(want, got)


class SecondTerminal(ServerProcess):
    """A shell command that is left running."""

    def __init__(self, command: str, folder: Path) -> None:
        super().__init__(folder / "service.log")
        self._command = command

    def start(self) -> Self:
        self._spawn(["bash", "-c", f"exec {self._command}"])
        return self


class TutorialRunner:
    """Tests share the broker and the machine, so the model gets its own name, topics and ports."""

    def __init__(self, folder: Path, bootstrap: str) -> None:
        self._folder = folder
        self._suffix = str(random.SystemRandom().randrange(10**9, 10**10))
        self._status_address = f"127.0.0.1:{free_port()}"
        self._addresses = {
            "127.0.0.1:9092": bootstrap,
            "127.0.0.1:9464": self._status_address,
            "127.0.0.1:8080": f"127.0.0.1:{free_port()}",
        }
        self._namespace: dict[str, Any] = {"__name__": "__main__"}
        self._service: SecondTerminal | None = None

    def follow(self, page: str) -> None:
        steps = list(blocks(page))
        assert steps, "The page has no code block under a numbered heading."
        environment = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "LEVBAG_HTTP__LISTEN": self._status_address,
            "no_proxy": "127.0.0.1",
        }
        with contextlib.chdir(self._folder), mock.patch.dict(os.environ, environment):
            try:
                for block in steps:
                    self._run_block(block)
                self._stop_service()
            finally:
                if self._service:
                    self._service.kill()

    def _run_block(self, block: Block) -> None:
        if block.language == "console":
            pattern = rf"^\$ ({COMMAND})\n((?:(?!\$ ).*\n)*)"
            for command, shown in re.findall(pattern, block.text, re.MULTILINE):
                self._run_command(command, shown)
        elif block.language == "sh":
            for command in re.findall(COMMAND, block.text, re.MULTILINE):
                self._run_command(command, "...\n")
        elif block.language == "pycon":
            self._run_doctest(self._localized(block.text))
        elif block.file_name:
            (self._folder / block.file_name).write_text(self._localized(block.text))

    def _run_command(self, command: str, shown: str) -> None:
        for config in self._folder.glob("*.yaml"):  # An earlier step may have written one.
            config.write_text(self._localized(config.read_text()))
        if command.startswith("levbag run"):
            self._start_service(command)
            return
        # The service takes a moment to read what was just sent, so a mere question is repeated.
        only_asks = command.startswith("curl") and re.search("/status|record=false", command)
        deadline = time.monotonic() + (SETTLE_TIMEOUT if only_asks else 0)
        while True:
            status, output = self._shell(command)
            if status == 0 and agrees(shown, output):
                return
            assert self._service is None or self._service.running, self._service.log()
            assert time.monotonic() < deadline, (
                f"$ {command}\n{output}\nIts exit status is {status}. The page shows:\n{shown}"
            )
            time.sleep(0.2)

    def _run_doctest(self, text: str) -> None:
        test = doctest.DocTestParser().get_doctest(text, self._namespace, "pycon", None, 0)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.FAIL_FAST
        report: list[str] = []
        runner = doctest.DocTestRunner(NearOutputChecker(), verbose=False, optionflags=flags)
        result = runner.run(test, out=report.append, clear_globs=False)
        assert not result.failed, "".join(report)
        self._namespace = test.globs

    def _start_service(self, command: str) -> None:
        self._stop_service()
        self._service = SecondTerminal(command, self._folder).start()
        self._service.wait_until(
            lambda: '"leading"' in self._shell("curl -s 127.0.0.1:9464/status")[1],
            timeout=200,
            interval=0.2,
        )

    def _stop_service(self) -> None:
        if self._service:
            assert self._service.stop() == 0, self._service.log()

    def _shell(self, command: str) -> tuple[int, str]:
        """The exit status, and the output with the page's own names and addresses."""
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", self._localized(command)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=200,
        )
        output = done.stdout.replace(self._suffix, "")
        for in_page, here in self._addresses.items():
            output = output.replace(here, in_page)
        return done.returncode, output if output.endswith("\n") or not output else f"{output}\n"

    def _localized(self, text: str) -> str:
        for in_page, here in self._addresses.items():
            text = text.replace(in_page, here)
        return MODEL_NAME.sub(lambda name: name[0] + self._suffix, text)
