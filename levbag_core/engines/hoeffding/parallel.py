"""Threads over members. Which thread runs a member changes nothing in the result.

A run takes some 100 microseconds, too little to put threads to sleep, so they watch counters. Any
thread may claim any member, so the first never waits for one that the system has not yet started.
"""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.atomics import add, raise_to, read, yield_core
from levbag_core.compiled.jit import inline

Counters = NDArray[np.int64]

STOP = 2**62  # in place of a round's number
_LINE = 8  # Each counter has a cache line to itself.
_ROUND, _FINISHED, _CLAIMS = 0, _LINE, 2 * _LINE
_SPINS = 20_000  # before a waiting thread starts to yield its core


def new_counters(members: int) -> Counters:
    # `np.zeros` would let other Python threads in just before the kernel, rather than beside it.
    return np.full(_CLAIMS + members * _LINE, 0, np.int64)


def stop_threads(counters: Counters) -> None:
    counters[_ROUND] = STOP


@inline
def begin_round(counters: Counters) -> int:
    """Offer every member to the threads, and return the round's number, from 1."""
    return add(counters, _ROUND, 1) + 1


@inline
def await_round(counters: Counters, after: int) -> int:
    return _await(counters, _ROUND, after + 1)


@inline
def member_in_turn(turn: int, thread: int, threads: int, members: int, is_reversed: bool) -> int:
    """A thread's own share first, which stays in its cache, then the others' from the far end."""
    first, end = thread * members // threads, (thread + 1) * members // threads
    goes_backwards = (first + turn < end) == is_reversed
    return (end - 1 - turn if goes_backwards else first + turn) % members


@inline
def claim(counters: Counters, member: int, round: int) -> bool:
    at = _CLAIMS + member * _LINE
    return read(counters, at) < round and raise_to(counters, at, round) < round


@inline
def report(counters: Counters, finished: int) -> None:
    add(counters, _FINISHED, finished)


@inline
def await_members(counters: Counters, round: int, members: int) -> None:
    _await(counters, _FINISHED, round * members)


@inline
def _await(counters: Counters, counter: int, value: int) -> int:
    spins = 0
    while read(counters, counter) < value:
        spins += 1
        if spins > _SPINS:
            yield_core()
    return read(counters, counter)
