"""Telling a compile, which takes a while, from a load out of the cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event


class _FirstCompile(event.Listener):
    """Calls a function when Numba first starts to compile, which it does only on a cache miss."""

    def __init__(self, notify: Callable[[], object]) -> None:
        self._notify = notify
        self._has_notified = False

    def on_start(self, _: object) -> None:
        if not self._has_notified:
            self._has_notified = True
            self._notify()

    def on_end(self, _: object) -> None:
        pass


@contextmanager
def on_compile(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` once, just before anything is compiled within this block."""
    with event.install_listener("numba:compile", _FirstCompile(notify)):
        yield


class _EachCompile(event.Listener):
    """Calls a function as Numba starts and ends the compile of each kernel or helper."""

    def __init__(self, notify: Callable[[], object]) -> None:
        self._notify = notify

    def on_start(self, _: object) -> None:
        self._notify()

    on_end = on_start


@contextmanager
def while_compiling(notify: Callable[[], object]) -> Iterator[None]:
    """Call `notify` at each step of any compile within this block, on the thread that compiles."""
    with event.install_listener("numba:compile", _EachCompile(notify)):
        yield
