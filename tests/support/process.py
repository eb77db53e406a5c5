"""A server in a child process, with its output in a file."""

import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

T = TypeVar("T")


class ServerProcess(ABC):
    """Can be started again after it has ended. As a context manager it leaves nothing running."""

    def __init__(self, log_file: Path) -> None:
        self.log_file = log_file
        self._process: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        log_file.parent.mkdir(parents=True, exist_ok=True)
        log_file.touch()

    @abstractmethod
    def start(self) -> Self: ...

    @property
    def process(self) -> subprocess.Popen[bytes]:
        """The latest process, for its `pid` or to send it other signals."""
        if self._process is None:
            raise RuntimeError(f"{type(self).__name__} was never started")
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def stop(self, timeout: float = 60) -> int:
        """Send SIGTERM and return the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self) -> None:
        """Send SIGKILL, if the process is running, and wait until it is gone."""
        if self.running:
            self.process.kill()
            self.process.wait()

    def wait(self, timeout: float = 60) -> int:
        """Wait for the process to end and return the exit status."""
        try:
            return self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise self._failure(f"is still running after {timeout} s") from None

    def log(self) -> str:
        """What the latest process has written. `log_file` holds the earlier ones' output too."""
        with self.log_file.open("rb") as file:
            file.seek(self._log_start)
            return file.read().decode(errors="replace")

    def wait_until(
        self, predicate: Callable[[], T], timeout: float = 60, interval: float = 0.02
    ) -> T:
        """Return the predicate's first true value. Fail if time runs out or the process ends.

        A server that doesn't answer yet counts as false.
        """
        deadline = time.monotonic() + timeout
        while True:
            running = self.running
            try:
                if value := predicate():
                    return value
                last = repr(value)
            except OSError as error:
                last = repr(error)
            if not running:
                raise self._failure(f"exited with status {self.process.returncode}")
            if time.monotonic() > deadline:
                raise self._failure(f"did not meet the condition in {timeout} s (last: {last})")
            time.sleep(interval)

    def __enter__(self) -> Self:
        try:
            return self if self.running else self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *exception: object) -> None:
        self.kill()

    def _spawn(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        if self.running:
            raise RuntimeError(f"{type(self).__name__} is already running")
        self._log_start = self.log_file.stat().st_size
        self._process = self._launch(command, env)

    def _launch(
        self, command: Sequence[str], env: Mapping[str, str] | None
    ) -> subprocess.Popen[bytes]:
        with self.log_file.open("ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.log_file.parent,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def _failure(self, what: str) -> AssertionError:
        tail = "\n".join(self.log().splitlines()[-40:])
        return AssertionError(f"{type(self).__name__} {what}. The end of {self.log_file}:\n{tail}")
