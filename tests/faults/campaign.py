"""Deals faults from a seeded deck to one running model, and then has the run checked."""

import random
import time
from functools import partial

from tests.faults import checker, losses, steps, upsets
from tests.faults.rig import Rig
from tests.support.broker import Controller, LocalBroker

_BROKER = {
    # Deleted records come back if it is killed before this checkpoint, usually a minute later.
    "log.flush.start.offset.checkpoint.interval.ms": 500,
    # With no broker to hand them to, that would leave partitions without a leader while it still
    # ends transactions, and Kafka drops the markers for those (KAFKA-20734).
    "controlled.shutdown.enable": "false",
}
_PLAIN = [
    upsets.kill_leader,
    upsets.kill_at_random_times,
    upsets.freeze_leader,
    upsets.stop_broker,
    upsets.kill_broker,
    upsets.abort_transaction,
    upsets.truncate_snapshot,
    upsets.flip_bit_in_snapshot,
    upsets.cut_off_snapshot_store,
    upsets.fill_snapshot_store,
    upsets.wipe_disks,
    upsets.return_with_old_disk,
    upsets.add_partitions,
    losses.expire_unread_input,
    losses.create_topic_again,
    losses.lose_snapshots,
    losses.lose_journal,
    losses.lose_snapshots_and_journal,
]
_AT_STEPS = {
    upsets.kill_leader_at: [*steps.COMMIT, *steps.SNAPSHOT],
    upsets.kill_recovery_at: steps.RECOVERY,
    upsets.freeze_leader_at: [steps.UNSENT, steps.UNCOMMITTED, steps.UNSTORED, steps.UNFENCED],
    upsets.kill_rollback_at: steps.SWAP,
    upsets.kill_config_change_at: steps.SWAP,
}
FAULTS = {fault.__name__: fault for fault in _PLAIN} | {
    f"{fault.__name__} {step}": partial(fault, step=step)
    for fault, its_steps in _AT_STEPS.items()
    for step in its_steps
}


def deal(seed, count, names=tuple(FAULTS)):
    """`count` names. Each fault comes once before any comes again."""
    chance, dealt = random.Random(seed), []
    while len(dealt) < count:
        dealt += chance.sample(names, len(names))
    return dealt[:count]


def inject(rig, faults):
    """Takes pairs of a name and a fault, and returns the evidence."""
    for number, (name, fault) in enumerate(faults, start=1):
        print(f"{time.strftime('%X')} {number:4} {name}", flush=True)
        fault(rig)
        rig.calm()
        time.sleep(rig.random.uniform(0, 0.3))
    return rig.finish()


def run(folder, seed, names, kind_of_rig=Rig, deck=FAULTS):
    """Injects the named faults, on a broker of its own. Returns the evidence and its problems."""
    with (
        Controller(folder / "controller") as controller,
        LocalBroker(folder / "broker", properties=_BROKER, controller=controller) as broker,
        kind_of_rig(broker.bootstrap, folder, seed, broker) as rig,
    ):
        evidence = inject(rig, [(name, deck[name]) for name in names])
    return evidence, checker.problems(evidence)
