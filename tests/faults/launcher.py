"""The `levbag` command in a process of its own, with the traps installed."""

import faulthandler
import multiprocessing
import os
import signal
import subprocess
import sys

from tests.support.service import Service

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.faults.preload", __name__])


class Launched:
    """As much of `subprocess.Popen` as the suite needs."""

    def __init__(self, arguments, log_file, traps):
        self._arguments = [str(argument) for argument in arguments]
        self._process = _forks.Process(
            target=_run_command, args=(self._arguments, log_file, traps), daemon=True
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


class TrappedService(Service):
    def __init__(self, config, folder, traps):
        super().__init__(config, folder)
        self._traps = traps
        self.state_dir = self.folder / "state"

    def phase(self):
        """None while the process doesn't answer."""
        try:
            return self.status()["state"]
        except OSError:
            return None

    def _spawn(self, command, env=None):
        assert not self.running
        self._log_start = self.log_file.stat().st_size
        self._process = Launched(command[command.index("run") :], self.log_file, self._traps)


def _run_command(arguments, log_file, traps):
    from levbag.cli.main import main

    with log_file.open("ab") as log:
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    faulthandler.register(signal.SIGUSR1)
    traps.install()
    sys.argv = ["levbag", *arguments]
    main()
