"""The places in the service at which a trap can be set: before or after a named function."""

from typing import NamedTuple


class Step(NamedTuple):
    when: str  # "before" or "after"
    module: str  # within levbag
    function: str

    def __str__(self):
        return f"{self.when} {self.function}"


SENT = Step("after", "kafka.writer", "Writer._send")
UNCOMMITTED = Step("before", "kafka.writer", "Writer._finish")
COMMITTED = Step("after", "kafka.writer", "Writer._finish")
UNBEGUN = Step("before", "kafka.writer", "Writer.commit")  # Only the group can fence a scorer here.
UNSENT = Step("before", "service.term", "Term.commit")
UNFENCED = Step("before", "service.replica", "Replica._fence")
UNSTORED = Step("before", "service.snapshots.store", "SnapshotStore.save")
SWAPPED = Step("after", "service.swaps", "Swaps._swap_to")
STORE_EMPTIED = Step("after", "late.store", "WaitingStore.start_again")

COMMIT = [
    UNSENT,
    SENT,
    UNCOMMITTED,
    COMMITTED,
    Step("after", "service.term", "Term.commit"),
]
SNAPSHOT = [
    UNSTORED,
    Step("before", "service.snapshots.shelf", "os.fsync"),  # The file has no name yet.
    Step("after", "service.snapshots.store", "SnapshotStore.save"),
    Step("after", "service.snapshots.store", "SnapshotStore.delete"),
    Step("after", "kafka.topics", "BrokerTopics.trim"),
]
RECOVERY = [
    Step("after", "service.follower", "Follower._restore"),
    STORE_EMPTIED,
    Step("after", "service.state", "ReplicaState.apply"),  # The store has yet to take the entry.
    UNFENCED,
    Step("after", "service.replica", "Replica._fence"),
    Step("before", "service.follower", "Follower.follow_to"),
    Step("after", "service.leader", "Leader.take_up"),
]
SWAP = [
    Step("before", "service.swaps", "Swaps._swap_to"),
    SWAPPED,
    Step("after", "service.leader", "Leader._commit_swap"),
]
ALL = [UNBEGUN, *COMMIT, *SNAPSHOT, *RECOVERY, *SWAP]
