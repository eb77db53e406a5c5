"""How much goes into one transaction."""

import time
from collections.abc import Callable

from levbag.kafka.reader import Record
from levbag.runtime.processor import Turn

RECORDS_AT_ONCE = 512
IDLE_WAIT = 0.05  # seconds
_FEW_RECORDS = 16  # A read of fewer means that there is no backlog.
_SHORTEST_TURN = 0.01  # seconds: spares the broker, for that much latency
_LONGEST_TURN = 0.2  # seconds: under a backlog, keeps the cost of commits small
_TURN_BYTES = 8 * 1024 * 1024


def fill(
    turn: Turn,
    records: list[Record],
    read: Callable[[int, float], list[Record]],
    started: float,
    must_end: Callable[[], bool] = lambda: False,
) -> None:
    """Gives the turn its first records, and then more until it has had its time."""
    turn.take(records)
    while not must_end() and turn.nbytes < _TURN_BYTES:
        spent = time.monotonic() - started
        if spent > _LONGEST_TURN:
            break
        if len(records) < _FEW_RECORDS:
            time.sleep(max(_SHORTEST_TURN - spent, 0))
            turn.take(read(RECORDS_AT_ONCE, 0))
            break
        turn.take(records := read(RECORDS_AT_ONCE, 0))
