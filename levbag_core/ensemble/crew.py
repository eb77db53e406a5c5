"""Threads over members. Which thread runs a member changes nothing in the result.

A run takes some 100 microseconds, too little to put threads to sleep, so they watch counters. Any
thread may claim any member, so the first never waits for one that the system has not yet started.
"""

import numpy as np
from numpy.typing import NDArray

from levbag_core.compiled.atomics import add, give_way, raise_to, read
from levbag_core.compiled.jit import inline

Crew = NDArray[np.int64]

DISMISSED = 2**62  # in place of a round's number
_LINE = 8  # Each counter has a cache line to itself.
_ROUND, _FINISHED, _CLAIMS = 0, _LINE, 2 * _LINE
_EAGER_LOOKS = 20_000  # before a waiting thread starts to give way


def new_crew(members: int) -> Crew:
    return np.zeros(_CLAIMS + members * _LINE, np.int64)


def dismiss(crew: Crew) -> None:
    crew[_ROUND] = DISMISSED


@inline
def begin_round(crew: Crew) -> int:
    """Offer every member to the threads, and return the round's number, from 1."""
    return add(crew, _ROUND, 1) + 1


@inline
def await_round(crew: Crew, after: int) -> int:
    return _await(crew, _ROUND, after + 1)


@inline
def member_in_turn(turn: int, thread: int, threads: int, members: int) -> int:
    """A thread's own share first, which stays in its cache, then the others', backwards."""
    first, end = thread * members // threads, (thread + 1) * members // threads
    return first + turn if first + turn < end else (end - 1 - turn + members) % members


@inline
def claim(crew: Crew, member: int, round: int) -> bool:
    at = _CLAIMS + member * _LINE
    return read(crew, at) < round and raise_to(crew, at, round) < round


@inline
def report(crew: Crew, finished: int) -> None:
    add(crew, _FINISHED, finished)


@inline
def await_members(crew: Crew, round: int, members: int) -> None:
    _await(crew, _FINISHED, round * members)


@inline
def _await(crew: Crew, counter: int, value: int) -> int:
    looks = 0
    while read(crew, counter) < value:
        looks += 1
        if looks > _EAGER_LOOKS:
            give_way()
    return read(crew, counter)
