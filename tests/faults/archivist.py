"""Copies the journal and the snapshots as they are written, before the service deletes them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Event, Lock

from confluent_kafka import KafkaError

from levbag.snapshots.snapshot import Snapshot, digest, digests
from levbag_core import archive
from tests.faults.evidence import Sighting, lineup
from tests.faults.formats import FORMAT, HEADER, read_entry
from tests.faults.tail import Tail


class Archivist:
    """Follows one journal from its first record, until it is closed."""

    def __init__(self, evidence, bootstrap, topic, journal_id, snapshots):
        self.entries = evidence.journals[journal_id] = []
        self._evidence, self._bootstrap, self._topic = evidence, bootstrap, topic
        self._snapshots = snapshots
        self._seen = set()
        self._looking = Lock()
        self._closed = Event()
        self._position = 0
        self.first_offset = 0  # of the journal in Kafka, which rises as it is trimmed
        self._work = ThreadPoolExecutor(1, "archivist").submit(self._follow)

    @property
    def position(self):
        """The offset to read next. Raises whatever has ended the copying."""
        if self._work.done():
            self._work.result()
        return self._position

    @property
    def checkpoint(self):
        return next((entry["cursor"] for _, entry in self.entries[::-1] if "cursor" in entry), None)

    def close(self):
        self._closed.set()
        self._work.exception()

    def look_at_snapshots(self):
        with self._looking, suppress(FileNotFoundError):
            for path in set(self._snapshots.glob("*.levbag")) - self._seen:
                self._note(path.stem, path.read_bytes())
                self._seen.add(path)

    def pass_over(self, path):
        """For a snapshot that is about to be damaged."""
        with self._looking:
            self._seen.add(path)

    def _note(self, name, data):
        if name.endswith("-barrier"):
            self._evidence.barrier_snapshots[name] = data
        else:
            header, learner, challengers, aggregates = Snapshot.from_state(archive.unpack(data))
            parts = {
                "model": digest(learner),
                "challengers": str(sorted(digests(challengers).items())),
                "aggregates": digest(aggregates),
            }
            self._evidence.lineups[name] = lineup(learner, challengers)
            self._evidence.sightings += [
                Sighting(header.journal_id, header.position, *part, name) for part in parts.items()
            ]

    def _follow(self):
        with closing(Tail(self._bootstrap, self._topic, partitions=1)) as tail:
            parts = []
            while not self._closed.is_set():
                if messages := tail.read():
                    self.first_offset = max(self.first_offset, tail.first_offset())
                for message in messages:
                    self._take(message, parts)
                self.look_at_snapshots()

    def _take(self, message, parts):
        if error := message.error():
            assert error.code() == KafkaError._PARTITION_EOF, f"archiving the journal: {error}"
            self._position = max(self._position, message.offset())
            return
        magic, version, index, count = HEADER.unpack_from(message.value())
        assert (magic, version, index) == (b"LVBJ", FORMAT, len(parts))
        parts.append(message.value()[HEADER.size :])
        if len(parts) == count:
            self.entries.append((message.offset() + 1, read_entry(b"".join(parts))))
            parts.clear()
        self._position = message.offset() + 1
