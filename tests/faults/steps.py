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
UNSENT = Step("before", "runtime.committer", "Committer.commit")
UNFENCED = Step("before", "runtime.replica", "Replica._fence")
UNSTORED = Step("before", "snapshots.store", "SnapshotStore.save")
SWAPPED = Step("after", "control.lifecycle", "ModelLifecycle._swap_to")
STORE_EMPTIED = Step("after", "join.store", "WaitingStore.start_again")

COMMIT = [
    UNSENT,
    SENT,
    UNCOMMITTED,
    COMMITTED,
    Step("after", "runtime.committer", "Committer.commit"),
]
SNAPSHOT = [
    UNSTORED,
    Step("before", "snapshots.blob_store", "os.fsync"),  # The file has no name yet.
    Step("after", "snapshots.store", "SnapshotStore.save"),
    Step("after", "snapshots.store", "SnapshotStore.delete"),
    Step("after", "kafka.topics", "BrokerTopics.trim"),
]
RECOVERY = [
    Step("after", "journal.recovery", "Recovery._restore"),
    STORE_EMPTIED,
    Step("after", "journal.state", "ReplicaState.apply"),  # The store has yet to take the entry.
    UNFENCED,
    Step("after", "runtime.replica", "Replica._fence"),
    Step("before", "journal.recovery", "Recovery.follow_to"),
    Step("after", "runtime.leader", "Leader.take_up"),
]
SWAP = [
    Step("before", "control.lifecycle", "ModelLifecycle._swap_to"),
    SWAPPED,
    Step("after", "runtime.leader", "Leader._commit_swap"),
]
ALL = [UNBEGUN, *COMMIT, *SNAPSHOT, *RECOVERY, *SWAP]
