"""How long one transaction goes on reading."""

import time
from collections.abc import Callable

from levbag.consume.leader_inputs import LeaderInputs
from levbag.consume.scorer_inputs import ScorerInputs
from levbag.kafka.reader import Record
from levbag.kafka.writer import Writer
from levbag.runtime.processor import Processor

RECORDS_AT_ONCE = 4096
IDLE_WAIT = 0.05  # seconds
_FEW_RECORDS = 16  # A read of fewer means that there is no backlog.
_SHORTEST_TRANSACTION = 0.01  # seconds: spares the broker, for that much latency
_LONGEST_TRANSACTION = 0.3  # seconds: under a backlog, keeps the cost of commits small


def fill(
    processor: Processor,
    records: list[Record],
    inputs: LeaderInputs | ScorerInputs,
    writer: Writer,
    started: float,
    must_end: Callable[[], bool] = lambda: False,
) -> None:
    """Gives the processor its first records, and then more until it is full or has had its time."""
    with processor.publishing(writer):
        inputs.put_back(processor.process(records))
        while processor.wants_more and not must_end():
            spent = time.monotonic() - started
            if spent > _LONGEST_TRANSACTION:
                break
            if is_last := len(records) < _FEW_RECORDS:
                time.sleep(max(_SHORTEST_TRANSACTION - spent, 0))
            if records := inputs.read(RECORDS_AT_ONCE, 0):
                inputs.put_back(processor.process(records))
            if is_last:
                break
