"""Deals faults from a seeded deck to one running model, and then has the run checked."""

import random
import time

from tests.faults import brokers, disruptions, losses, pauses, steps, swaps

_PLAIN = [
    disruptions.kill_leader,
    disruptions.kill_at_random_times,
    disruptions.freeze_leader,
    disruptions.abort_transaction,
    disruptions.stall_partition,
    disruptions.truncate_snapshot,
    disruptions.flip_bit_in_snapshot,
    disruptions.cut_off_snapshot_store,
    disruptions.fill_snapshot_store,
    disruptions.wipe_disks,
    disruptions.return_with_old_disk,
    disruptions.add_partitions,
    brokers.kill_broker_and_leader,
    brokers.kill_two_brokers,
    brokers.restart_brokers_in_turn,
    brokers.freeze_broker,
    brokers.reassign_partitions,
    losses.expire_unread_input,
    losses.create_topic_again,
    losses.lose_snapshots,
    losses.lose_journal,
    losses.lose_snapshots_and_journal,
]
_VARIED = {
    disruptions.kill_leader_at: [*steps.COMMIT, *steps.SNAPSHOT],
    disruptions.kill_recovery_at: steps.RECOVERY,
    disruptions.freeze_leader_at: [steps.UNSENT, steps.UNCOMMITTED, steps.UNSTORED, steps.UNFENCED],
    brokers.kill_broker: brokers.ROLES,
    brokers.truncate_input: ["frozen", "running"],
    swaps.kill_rollback_at: steps.SWAP,
    swaps.kill_promotion_at: steps.SWAP,
    swaps.kill_import_at: steps.SWAP,
    swaps.kill_config_change_at: steps.SWAP,
    swaps.kill_broker_during: swaps.SWAPS,
}


def deck_of(plain, varied):
    """Faults by name. Each of `varied` comes once for each of its arguments."""
    return {fault.__name__: fault for fault in plain} | {
        f"{fault.__name__} {variant}": lambda rig, f=fault, v=variant: f(rig, v)
        for fault, variants in varied.items()
        for variant in variants
    }


FAULTS = deck_of(_PLAIN, _VARIED)


def deal(seed, count, names=tuple(FAULTS)):
    """`count` names. Each fault comes once before any comes again."""
    chance, dealt = random.Random(seed), []
    while len(dealt) < count:
        dealt += chance.sample(names, len(names))
    return dealt[:count]


def inject(rig, names, deck=FAULTS):
    """Injects the named faults in turn, and returns the evidence."""
    for number, name in enumerate(names, start=1):
        print(f"{time.strftime('%X')} {number:4} {name}", end="", flush=True)
        rig.evidence.faults.append((name, time.monotonic()))
        deck[name](rig)
        rig.calm()
        print(f": a pause of {pauses.by_fault(rig.evidence)[-1][1]:.1f} s", flush=True)
        time.sleep(rig.random.uniform(0, 0.3))
    return rig.finish()
