"""Writes one transaction at a time under a transactional id."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from levbag.errors import Failure
from levbag.kafka.connection import TIMEOUT, Connection
from levbag.kafka.errors import Acl, Deposed, attempt, raise_if_denied
from levbag.kafka.reader import Partition, Position, Reader
from levbag.kafka.timeouts import in_background

_log = logging.getLogger(__name__)
_ATTEMPTS = 3
_BACKOFF = 0.05  # seconds between them: enough to hear of the rebalance that refused our offsets
_POLL_INTERVAL = 0.25  # seconds
_OFFSETS_AFTER_RECORDS = 2.0  # seconds
_CURES = {  # for refusals that would come again
    KafkaError.MSG_SIZE_TOO_LARGE: (
        "Start again if a topic's max.message.bytes was just lowered. Otherwise raise it to 1 MB."
    ),
    KafkaError.INVALID_RECORD: "A compacted topic needs keys: give it cleanup.policy=delete.",
    KafkaError.INVALID_TIMESTAMP: "Set this machine's clock.",
}

# Key and value, and headers either on all of a topic's records in a transaction or on none.
Outgoing = tuple[bytes | None, bytes] | tuple[bytes | None, bytes, Any]


@dataclass
class GroupOffsets:
    """The input offsets that a transaction commits to the consumer group."""

    positions: Mapping[Partition, Position] = field(default_factory=dict)
    topic_ids: Mapping[str, str] = field(default_factory=dict)  # kept with them, by topic
    # For partitions that the group assigns: Kafka then refuses the commit unless we still own them.
    member_metadata: Callable[[], object | None] | None = None


@dataclass
class Transaction:
    """Everything that is committed together: it all becomes visible, or none of it does."""

    journal: Sequence[bytes]  # for the writer's one-partition topic: a scorer's is the hand-over
    records: Mapping[str, Sequence[Outgoing]] = field(default_factory=dict)  # by topic
    offsets: GroupOffsets = field(default_factory=GroupOffsets)


class Writer:
    """A transactional producer that commits one `Transaction` at a time.

    Making one fences the id's previous owner, and ends the transaction that it left open.
    """

    def __init__(
        self,
        connection: Connection,
        transactional_id: str,
        journal: str,
        inputs: Reader,
        on_abort: Callable[[], None],
        batch_bytes: int,
    ) -> None:
        self.batch_bytes = batch_bytes
        self._journal = journal
        self._inputs = inputs
        self._journal_end = 0
        self._on_abort = on_abort
        self._sent_ahead: dict[str, int] = {}  # records of the open transaction, by topic
        self._error_ahead: KafkaException | None = None
        self._producer = connection.producer(transactional_id, batch_bytes)
        acl = Acl("Write", "transactional id", transactional_id)
        with attempt(f"take the transactional id {transactional_id}", acl):
            self._producer.init_transactions(TIMEOUT)

    def send_ahead(self, topic: str, records: Sequence[Outgoing]) -> None:
        """Opens the next transaction, and sends the records that it has for a topic so far.

        Kafka then takes them while more are made. `commit` must still be given all of them.
        """
        if self._error_ahead is not None:
            return
        try:
            if not self._sent_ahead:
                self._producer.begin_transaction()
            self._send_to(topic, records[self._sent_ahead.get(topic, 0) :])
            self._sent_ahead[topic] = len(records)
        except KafkaException as exception:
            self._error_ahead = exception

    def commit(self, transaction: Transaction) -> int:
        """Returns the offset after the journal's last part.

        A transaction that is known to have aborted is sent again. Raises `Deposed` if that
        doesn't help, or if the outcome is unknown.
        """
        for _ in range(_ATTEMPTS):
            sent, self._sent_ahead = self._sent_ahead, {}
            failed, self._error_ahead = self._error_ahead, None
            try:
                if failed is not None:
                    raise failed
                if not sent:
                    self._producer.begin_transaction()
                self._send(transaction, sent)
                self._send_offsets(transaction.offsets)
                self._finish()
                return self._journal_end
            except KafkaException as exception:
                error = self._cause(exception.args[0])
                self._abort(error)
                time.sleep(_BACKOFF)
        raise Deposed(f"A transaction was aborted {_ATTEMPTS} times: {error.str()}")

    def _send(self, transaction: Transaction, sent: Mapping[str, int]) -> None:
        for part in transaction.journal:
            self._produce(self._journal, part, partition=0, on_delivery=self._on_journaled)
        for topic, records in transaction.records.items():
            self._send_to(topic, records[sent.get(topic, 0) :])

    def _send_to(self, topic: str, records: Sequence[Any]) -> None:
        if records and len(records[0]) == 3:
            for key, value, headers in records:
                self._produce(topic, value, key=key, headers=headers)
            return
        produce = self._producer.produce  # Predictions are many, and keywords are slow to pass.
        for key, value in records:
            try:
                produce(topic, value, key)
            except BufferError:
                self._produce(topic, value, key=key)

    def _produce(self, topic: str, value: bytes, **options: Any) -> None:
        try:
            self._producer.produce(topic, value, **options)
        except BufferError:
            if self._producer.flush(TIMEOUT):
                raise Deposed("Kafka is not taking our records") from None
            self._producer.produce(topic, value, **options)

    def _send_offsets(self, offsets: GroupOffsets) -> None:
        """The client may wait here for ever once the group's coordinator has left the cluster.

        That is librdkafka's issue 5511. It shows when the records are taken and the offsets aren't.
        """
        if not offsets.positions:
            return
        positions = [
            TopicPartition(*at, offset, offsets.topic_ids.get(at[0], ""), epoch)
            for at, (offset, epoch) in offsets.positions.items()
        ]
        member = offsets.member_metadata and offsets.member_metadata()
        group = member or self._inputs.group_metadata()
        send = self._producer.send_offsets_to_transaction
        sending = in_background(lambda: send(positions, group, TIMEOUT))
        deadline = time.monotonic() + TIMEOUT
        while wait([sending], _POLL_INTERVAL).not_done:
            if not self._producer.flush(0):
                deadline = min(deadline, time.monotonic() + _OFFSETS_AFTER_RECORDS)
            if time.monotonic() > deadline:
                raise Deposed("Kafka is not taking our offsets")
        sending.result()

    def _finish(self) -> None:
        self._producer.commit_transaction(TIMEOUT)

    def _on_journaled(self, error: KafkaError | None, message: Message) -> None:
        if error is None:
            self._journal_end = max(self._journal_end, (message.offset() or 0) + 1)

    def _cause(self, error: KafkaError) -> KafkaError:
        """`produce` says only that the transaction has already failed. Any other call says why."""
        if error.code() == KafkaError._STATE:
            try:
                self._producer.begin_transaction()
            except KafkaException as exception:
                error = exception.args[0]
        return error

    def _abort(self, error: KafkaError) -> None:
        raise_if_denied(error, "commit a transaction")
        if cure := _CURES.get(error.code()):
            raise Failure(f"Kafka refuses one of our records ({error.str()}). {cure}")
        if not error.txn_requires_abort():
            raise Deposed(f"A transaction's outcome is unknown: {error.str()}")
        try:
            self._producer.abort_transaction(TIMEOUT)
        except KafkaException as exception:
            raise Deposed(
                f"A transaction could not be aborted: {exception.args[0].str()}"
            ) from None
        self._on_abort()
        _log.warning("A transaction was aborted", extra={"cause": error.str()})

    def close(self) -> None:
        """Drops what is unsent. An open transaction is left for the next owner to abort."""
        with suppress(KafkaException):  # A fenced producer says so again.
            self._producer.purge()
            self._producer.poll(0)


def send_now(connection: Connection, topic: str, value: bytes) -> int:
    """Writes one record to a topic's first partition, outside any transaction; gives its offset."""
    reports: list[tuple[KafkaError | None, Message]] = []
    producer = connection.producer()
    with attempt(f"write to the topic {topic}"):
        producer.produce(topic, value, partition=0, on_delivery=lambda *sent: reports.append(sent))
        if producer.flush(TIMEOUT):
            producer.purge()
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        error, message = reports[0]
        if error is not None:
            raise KafkaException(error)
    return message.offset() or 0
