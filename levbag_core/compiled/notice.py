"""Telling a compile, which takes a while, from a load out of the cache."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from numba.core import event


class _EachCompile(event.Listener):
    """Calls a function as Numba starts and ends the compile of each kernel or helper.

    Numba compiles only on a cache miss.
    """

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


def on_compile(notify: Callable[[], object]) -> AbstractContextManager[None]:
    """Call `notify` once, just before anything is compiled within this block."""
    return while_compiling(cache(notify))
