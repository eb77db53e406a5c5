"""Faults that lose something: each must be a clear stop, with `levbag reset` as the way on."""

import shutil

from confluent_kafka import OFFSET_END, TopicPartition

from tests.faults.disruptions import newest_snapshot, see_new_snapshot, see_trim_past
from tests.faults.traffic import EXPIRED
from tests.support.topics import send


def expire_unread_input(rig):
    rig.drain()
    rig.shut_down()
    send_and_expire(rig)
    see_stop_and_reset(rig, "were deleted unread", "--skip-lost-input")
    _go_on(rig)


def send_and_expire(rig):
    topic = rig.random.choice(rig.events)
    _, offset = rig.bounds(topic)
    send(rig.bootstrap, topic, [EXPIRED], partitions=[0])

    def is_deleted():
        """A new leader deletes only up to the end that it has heard of."""
        (deleted,) = rig.admin.delete_records([TopicPartition(topic, 0, OFFSET_END)]).values()
        return deleted.result().low_watermark > offset

    rig.ask_leader(is_deleted, "the record's deletion")


def create_topic_again(rig):
    """Under a running service."""
    rig.drain()
    topic = rig.random.choice([*rig.events, rig.labels])
    _delete_topic(rig, topic)
    rig.create_input(topic)
    see_stop_and_reset(rig, f"{topic} was deleted and created again", "--skip-lost-input")
    _go_on(rig)


def lose_snapshots(rig):
    see_trim_past(rig, rig.archivist.position)  # From an old barrier, the journal alone might do.
    rig.drain()
    rig.shut_down()
    shutil.rmtree(rig.snapshots)
    see_stop_and_reset(rig, "No snapshot in", "--fresh-model")
    _go_on(rig, "reset")


def lose_journal(rig):
    see_new_snapshot(rig)
    _shut_down_and_delete_journal(rig)
    snapshot = newest_snapshot(rig).stem
    see_stop_and_reset(rig, f"its journal {rig.journal} is gone", "--skip-lost-input")
    rig.archive_journal()
    _go_on(rig, f"reset to {snapshot}")


def lose_snapshots_and_journal(rig):
    _shut_down_and_delete_journal(rig)
    shutil.rmtree(rig.snapshots)
    see_stop_and_reset(rig, "neither a journal nor a snapshot", "--fresh-model")
    rig.archive_journal()
    _go_on(rig, "reset")


def _shut_down_and_delete_journal(rig):
    rig.drain()
    rig.shut_down()
    rig.archivist.close()
    _delete_topic(rig, rig.journal)


def _delete_topic(rig, topic):
    rig.admin.delete_topics([topic])[topic].result()
    rig.cluster.wait_until(lambda metadata: topic not in metadata.topics)


def see_stop_and_reset(rig, cause, way_on):
    rig.start()
    for replica in rig.replicas:
        rig.see_exit(replica, 1)
        message = replica.log().rpartition("levbag: ")[2]
        assert cause in message, replica.log()[-3000:]
        assert f"levbag reset {way_on}" in message
        assert "Traceback" not in replica.log()
    assert rig.command("reset", way_on).wait(60) == 0


def _go_on(rig, swap=None):
    rig.start()
    rig.traffic.start()
    if swap:
        rig.see_swap(swap)
