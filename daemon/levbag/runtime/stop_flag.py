"""The request to stop, which comes from a signal handler."""

from contextlib import suppress
from queue import Empty, SimpleQueue


class Stopping(Exception):
    """We were asked to stop, at a point where there is nothing to finish."""


class StopFlag:
    """Like `threading.Event`, but safe to set in a signal handler.

    A handler runs on the main thread, between any two of its steps. `Event.set` would wait for
    ever for a lock that the interrupted `Event.wait` holds. `SimpleQueue.put` is reentrant.
    """

    def __init__(self) -> None:
        self._is_set = False
        self._wakeups: SimpleQueue[None] = SimpleQueue()

    def set(self) -> None:
        self._is_set = True
        self._wakeups.put(None)

    def is_set(self) -> bool:
        return self._is_set

    def raise_if_set(self) -> None:
        if self._is_set:
            raise Stopping

    def wait(self, seconds: float) -> bool:
        """Returns when the flag is set, or after so long. Says whether it is set."""
        with suppress(Empty):
            self._wakeups.get(timeout=max(seconds, 0))
            self._wakeups.put(None)  # for the next to wait
        return self._is_set
