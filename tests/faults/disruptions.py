"""Faults that the service must ride out by itself. Each fails unless it really happened."""

import re
import shutil
import signal
import time

from confluent_kafka.admin import NewPartitions

from tests.faults import steps
from tests.faults.evidence import sight_store


def kill_leader(rig):
    leader, standby = rig.settle()
    rig.kill(leader)
    _see_take_over(rig, standby)


def kill_at_random_times(rig):
    """Again and again, without waiting for a recovery."""
    for _ in range(3):
        rig.kill(*rig.random.sample(rig.replicas, rig.random.choice([1, 2])))
        rig.start()
        time.sleep(rig.random.uniform(0, 0.8))


def kill_leader_at(rig, step):
    rig.traps.set(step, "kill")
    victim = rig.see_killed_at(step)
    if rig.random.random() < 0.5:  # Otherwise it is back within its session.
        _see_take_over(rig, rig.other(victim))


def kill_recovery_at(rig, step):
    rig.kill(*rig.replicas)
    if step == steps.STORE_EMPTIED:
        shutil.rmtree(rig.random.choice(rig.replicas).state_dir / "waiting")
    rig.traps.set(step, "kill")
    rig.start()
    rig.see_killed_at(step)


def freeze_leader(rig):
    leader, _ = rig.settle()
    leader.process.send_signal(signal.SIGSTOP)
    _thaw_beside_successor(rig, leader)


def freeze_leader_at(rig, step):
    leader, _ = rig.settle()
    rig.traps.set(step, "freeze")
    if step == steps.UNFENCED:  # It takes an election to come there.
        rig.stop(leader)
        rig.start()
    _thaw_beside_successor(rig, rig.caught_at(step))
    rig.traps.clear(step)


def _thaw_beside_successor(rig, frozen):
    _see_take_over(rig, rig.other(frozen))
    before = len(frozen.log())  # Its /status would be stale for a moment.
    frozen.process.send_signal(signal.SIGCONT)
    rig.wait_until(lambda: "Now standby" in frozen.log()[before:], "the old leader to stand by")


def _see_take_over(rig, successor):
    rig.wait_until(lambda: successor.phase() == "leading", "a takeover")
    rig.see_commits()


def abort_transaction(rig):
    # A busy machine can cost the leader its session meanwhile, which proves nothing.
    assert any(_abort_is_ridden_out(rig) for _ in range(3)), "no transaction was sent again"


def _abort_is_ridden_out(rig):
    leader, _ = rig.settle()
    aborts, recoveries = (leader.metric(f"levbag_{n}_total") for n in ("aborts", "recoveries"))
    rig.traps.set(steps.SENT, "lose a record")
    rig.caught_at(steps.SENT)
    rig.settle()
    return (
        leader.metric("levbag_aborts_total") > aborts
        and leader.metric("levbag_recoveries_total") == recoveries
    )


def stall_partition(rig):
    def stall():
        rig.traps.set(steps.SENT, "stop fetching")
        return rig.caught_at(steps.SENT)

    see_reconnection(rig, stall)


def see_reconnection(rig, stall):
    """A rebalance or a recovery can end a stall before it is found, so `stall` may be repeated."""

    def reconnects():
        rig.calm()
        stalled = stall()
        before = len(stalled.log())
        endings = re.compile("Reconnecting|Now recovering|Gave up partitions")
        ending = rig.wait_until(lambda: endings.search(stalled.log(), before), "a stall's end")
        return ending[0] == "Reconnecting"

    assert any(reconnects() for _ in range(3)), "no consumer was replaced"


def truncate_snapshot(rig):
    _damage_newest_snapshot(rig, lambda data, at: data[:at])


def flip_bit_in_snapshot(rig):
    bit = 1 << rig.random.randrange(8)
    _damage_newest_snapshot(
        rig, lambda data, at: data[:at] + bytes([data[at] ^ bit]) + data[at + 1 :]
    )


def _damage_newest_snapshot(rig, damage):
    see_new_snapshot(rig)  # so that there is a good one to fall back on
    see_new_snapshot(rig)
    rig.kill(*rig.replicas)
    newest = newest_snapshot(rig)
    rig.archivist.pass_over(newest)
    data = newest.read_bytes()
    newest.write_bytes(damage(data, int(rig.random.random() * len(data))))
    rig.start()
    rig.settle()
    assert any(f"{newest.stem} is damaged" in replica.log() for replica in rig.replicas)


def newest_snapshot(rig):
    periodic = [path for path in rig.snapshots.glob("*.levbag") if "barrier" not in path.name]
    return max(periodic, key=lambda path: _order_of(path.stem), default=None)


def _order_of(snapshot_id):
    taken, _, position = snapshot_id.split("-")
    return taken, int(position)


def see_new_snapshot(rig):
    before = newest_snapshot(rig)
    rig.wait_until(lambda: newest_snapshot(rig) not in (before, None), "a new snapshot")


def cut_off_snapshot_store(rig):
    # A busy machine can cost both replicas their sessions, and a recovery has to await the store.
    assert any(_serves_while_cut_off(rig) for _ in range(3)), "serving stopped"


def _serves_while_cut_off(rig):
    rig.settle()
    _mount(rig, rig.replicas[0].config_file)  # No folder can be found or made under a file.
    has_served = _serves_without_snapshots(rig)
    _mount(rig, rig.snapshots.parent)
    see_new_snapshot(rig)
    return has_served


def _mount(rig, target):
    link = rig.folder / "next-mount"
    link.symlink_to(target)
    link.replace(rig.mount)


def fill_snapshot_store(rig):
    rig.traps.disk_full.touch()
    assert any(rig.settle() and _serves_without_snapshots(rig) for _ in range(3)), "serving stopped"
    rig.traps.disk_full.unlink()
    see_new_snapshot(rig)


def _serves_without_snapshots(rig):
    """True once a leader has counted two failed snapshots and gone on; False if none leads."""

    def total(name):
        return sum(replica.metric(f"levbag_{name}_total") for replica in rig.replicas)

    def rises(name, by):
        enough = total(name) + by
        rig.wait_until(lambda: total(name) >= enough or all_recover(), name)
        return total(name) >= enough

    def all_recover():
        return all(replica.phase() == "recovering" for replica in rig.replicas)

    return rises("snapshot_failures", 2) and rises("predictions", 1)


def wipe_disks(rig):
    rig.kill(*rig.replicas)
    for replica in rig.replicas:
        shutil.rmtree(replica.state_dir)


def return_with_old_disk(rig):
    """The standby's disk is from before the journal's first record, and it then has to lead."""
    leader, standby = rig.settle()
    rig.kill(standby)
    position = sight_store(standby.state_dir / "waiting").position
    see_trim_past(rig, position)
    rig.settle()
    rig.stop(leader)
    _see_take_over(rig, standby)


def see_trim_past(rig, offset):
    rig.wait_until(lambda: rig.archivist.first_offset > offset, "a trim")


def add_partitions(rig):
    partitions = rig.traffic.partitions
    for topic in (rig.random.choice(rig.events), rig.labels):
        rig.admin.create_partitions([NewPartitions(topic, partitions[topic] + 1)])[topic].result()
        partitions[topic] += 1

    def is_read():
        return rig.archivist.checkpoint["inputs"][topic]["offsets"].get(partitions[topic] - 1)

    rig.wait_until(is_read, "a new partition to be read")
