"""The events that still wait at the end of a backtest, as a model file holds them.

These shapes are a stored format. Each block is MessagePack, compressed with Zstandard.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby

import msgspec
import numpy as np
import zstandard

from levbag.batch.events import EventBatch, objects
from levbag.batch.packing import PackedRows, pack, unpack
from levbag.join.entries import WaitingEvent, decode_entries
from levbag.join.store import WaitingStore
from levbag_core.archive import Damaged, State

_BLOCK_EVENTS, _BLOCK_BYTES = 4096, 4 * 1024 * 1024  # A block is one transaction of an import.
_IDS_IN_A_READ = 64


class _Run(msgspec.Struct):
    """Consecutive events whose rows have one layout."""

    ids: list[str]
    waited: list[int]  # milliseconds, by the end of the history
    labels: list[str | None]  # Under a default label, one may wait with its event.
    rows: PackedRows


def export_waiting(
    store: WaitingStore, end: int, id_of: Callable[[str], str] = str
) -> State | None:
    """In the order in which their waits end. `end` is the time at which the history does.

    `id_of` gives an event's id from its key in the store.
    """
    arrays, count = dict[str, np.ndarray](), 0
    for block in _blocks(store):
        named = [(id_of(key), event) for key, event in block]
        runs = [_run(list(run), end) for _, run in groupby(named, lambda one: _row(one[1]).layout)]
        packed = zstandard.compress(msgspec.msgpack.encode(runs))
        arrays[str(len(arrays))] = np.frombuffer(packed, np.uint8)
        count += len(block)
    return State({"events": count, "blocks": len(arrays)}, arrays) if count else None


def count_of(waiting: State) -> int:
    return int(waiting.meta["events"])


def blocks_in(waiting: State) -> int:
    return int(waiting.meta["blocks"])


def read_block(waiting: State, number: int, now: int) -> list[EventBatch]:
    """Events with their answers, and with times as if the history had ended `now`."""
    try:
        packed = zstandard.decompress(waiting.arrays[str(number)].tobytes())
        return [
            replace(
                unpack([run.rows]),
                ids=objects(run.ids),
                labels=objects(run.labels),
                times=now - np.array(run.waited, np.int64),
            )
            for run in msgspec.msgpack.decode(packed, type=list[_Run])
        ]
    except (KeyError, ValueError, zstandard.ZstdError) as error:
        raise Damaged(f"its waiting events are damaged: {error}") from error


def _blocks(store: WaitingStore) -> Iterator[list[tuple[str, WaitingEvent]]]:
    block, size = list[tuple[str, WaitingEvent]](), 0
    for key, event in _waiting_events(store):
        block.append((key, event))
        size += len(_row(event).values) + sum(map(len, filter(None, _row(event).texts)))
        if len(block) == _BLOCK_EVENTS or size >= _BLOCK_BYTES:
            yield block
            block, size = [], 0
    if block:
        yield block


def _waiting_events(store: WaitingStore) -> Iterator[tuple[str, WaitingEvent]]:
    found: set[str] = set()  # An id stays in every slot that it was ever put in.
    for _, ids in store.slots(math.inf):
        for start in range(0, len(ids), _IDS_IN_A_READ):
            keys = [key for key in ids[start : start + _IDS_IN_A_READ] if key not in found]
            for key, entry in zip(keys, decode_entries(store.get(keys)), strict=True):
                if type(entry) is WaitingEvent:
                    found.add(key)
                    yield key, entry


def _run(entries: list[tuple[str, WaitingEvent]], end: int) -> _Run:
    events = [event for _, event in entries]
    return _Run(
        [key for key, _ in entries],
        [max(end - event.time, 0) for event in events],
        [event.label for event in events],
        pack(unpack(list(map(_row, events)))),
    )


def _row(event: WaitingEvent) -> PackedRows:
    assert isinstance(event.row, PackedRows)
    return event.row
