"""Traps at the service's steps. They are files, so that they can be set for running processes."""

import ctypes
import errno
import functools
import importlib
import os
import signal
import time
from types import SimpleNamespace

from levbag.runtime import watchdog
from tests.faults import steps


class Traps:
    """A trap that is set is sprung once, by the first process to come to its step."""

    def __init__(self, folder):
        self._folder = folder
        self.disk_full = folder / "disk-full"  # While this exists, no snapshot fits.
        folder.mkdir(exist_ok=True)

    def set(self, step, action):
        """`action` is "kill", "freeze", "lose a record", "stop fetching" or "hold".

        The last holds one thread, until `clear`.
        """
        self.clear(step)
        draft = self._file(step, "draft")
        draft.write_text(action)
        draft.rename(self._file(step, "set"))

    def caught(self, step):
        """The id of the process that sprang the trap, or None."""
        return next((int(file.suffix[1:]) for file in self._folder.glob(f"{step}.sprung.*")), None)

    def clear(self, step):
        for file in self._folder.glob(f"{step}.*"):
            file.unlink(missing_ok=True)

    def install(self):
        """In the service's process. Raises if a step's function no longer exists."""
        for step in steps.ALL:
            _wrap(step.module, step.function, functools.partial(self._with_trap, step))
        _wrap("snapshots.blob_store", "FolderBlobStore.write", self._with_limited_room)

    def _with_trap(self, step, function, *arguments, **options):
        if step.when == "before":
            self._come_to(step, arguments)
        result = function(*arguments, **options)
        if step.when == "after":
            self._come_to(step, arguments)
        return result

    def _come_to(self, step, arguments):
        sprung = self._file(step, f"sprung.{os.getpid()}")
        try:
            action = self._file(step, "set").rename(sprung).read_text()
        except FileNotFoundError:
            return
        if action == "hold":
            while sprung.exists():
                time.sleep(0.02)
        elif action == "lose a record":
            _lose_a_record(writer=arguments[0])
        elif action == "stop fetching":
            _stop_fetching(writer=arguments[0])
        else:
            signal.raise_signal({"kill": signal.SIGKILL, "freeze": signal.SIGSTOP}[action])

    def _with_limited_room(self, write, blobs, name, chunks):
        def until_full():
            for chunk in chunks:
                yield chunk
                if self.disk_full.exists():
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        write(blobs, name, until_full())

    def _file(self, step, state):
        return self._folder / f"{step}.{state}"


def deadlock_once_told(file, keeps_lock, stuck_seconds):
    """In the service's process. Once the file exists, a reader's call to the client hangs."""
    libc = ctypes.PyDLL(None) if keeps_lock else ctypes.CDLL(None)

    def read(function, reader, *arguments):
        if file.exists():
            reader._consumer = SimpleNamespace(consume=functools.partial(libc.sleep, 600))
        return function(reader, *arguments)

    _wrap("kafka.reader", "Reader.read", read)
    watchdog._STUCK_SECONDS = stuck_seconds


def _lose_a_record(writer):
    """The broker has the open transaction's records, but one more fails, so it can only abort."""
    producer = writer._producer
    producer.flush()
    producer.produce("levbag-faults-no-such-topic", b"")
    producer.purge()


def _stop_fetching(writer):
    """The client says no more of an events partition, and reports no error."""
    consumer = writer._inputs._consumer
    events = [one for one in consumer.assignment() if one.topic.endswith(("-web", "-shop"))]
    consumer.pause(events[:1])


def _wrap(module, path, wrapper):
    *owners, name = path.split(".")
    owner = functools.reduce(getattr, owners, importlib.import_module(f"levbag.{module}"))
    function = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: wrapper(function, *arguments, **options))
