"""The `levbag` command in a process of its own, forked from one that has loaded the learners.

That saves the seconds of each start. It skips the interpreter's own start and end, so the tests of
security, the chart and the demo run the real command.
"""

import faulthandler
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.service import Service

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.support.preload", __name__])


class Forked:
    """As much of `subprocess.Popen` as tests need. `prepare` is called in the new process."""

    def __init__(self, arguments, out_file, error_file=None, env=None, prepare=None):
        self._arguments = [str(argument) for argument in arguments]
        streams = (out_file, error_file or out_file)
        self._process = _forks.Process(
            target=_run_command,
            args=(self._arguments, streams, dict(env or os.environ), prepare),
            daemon=True,
        )
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self._arguments, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class ForkedService(Service):
    prepare = None

    def _launch(self, command, env):
        arguments = command[command.index("run") :]
        return Forked(arguments, self.log_file, env=env, prepare=self.prepare)


def run_forked(*arguments, timeout=120):
    """As `subprocess.run` of `levbag`, with its output as text."""
    with tempfile.TemporaryDirectory() as folder:
        out, errors = Path(folder, "out"), Path(folder, "errors")
        process = Forked(arguments, out, errors)
        try:
            status = process.wait(timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, status, out.read_text(), errors.read_text())


def _run_command(arguments, streams, env, prepare):
    from levbag.cli.main import main

    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    for descriptor, path in enumerate(streams, start=1):
        with path.open("ab") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(streams[0].parent)
    os.environ.clear()
    os.environ.update(env)
    faulthandler.register(signal.SIGUSR1)
    if prepare:
        prepare()
    sys.argv = ["levbag", *arguments]
    main()
