"""Replacing the model. Every way to do it ends in a barrier."""

import logging

from levbag.errors import BadUsage
from levbag.events.stored import with_settings
from levbag.service.context import Context
from levbag.service.facts import Barrier, Blueprint
from levbag.service.snapshots.snapshot import Snapshot, SnapshotId, digest
from levbag.service.snapshots.store import Unusable
from levbag.service.state import Champion, ReplicaState
from levbag_core.archive import State
from levbag_core.model import ModelFull
from levbag_core.retuning import fixed_changes

_log = logging.getLogger(__name__)


class Swaps:
    """Each method swaps the model in memory and returns the fact, which must then be committed.

    One that raises has changed nothing.
    """

    def __init__(self, context: Context, state: ReplicaState) -> None:
        self._snapshots = context.snapshots
        self._state = state
        self._wanted = Blueprint.of(context.config)

    def fresh_model(self, cause: str) -> Barrier:
        return self._swap(Barrier(cause, self._wanted), None)

    def roll_back(self, snapshot_id: str) -> Barrier:
        if SnapshotId.parse(snapshot_id) is None:
            raise Unusable(f"{snapshot_id!r} is not a snapshot's id. See `levbag snapshot list`.")
        snapshot = self._snapshots.load(snapshot_id)
        return self._swap_to(snapshot.learner, f"rollback to {snapshot_id}")

    def salvage(self) -> Barrier:
        """Goes on from the newest snapshot that opens, whatever has become of its journal."""
        stored = (one for one in self._snapshots.sizes() if not one.is_barrier)
        for snapshot_id, snapshot in self._snapshots.readable(stored):
            cursor, then = self._state.cursor, snapshot.header.cursor
            barrier = self._swap_to(snapshot.learner, f"reset to {snapshot_id}")
            if cursor.sequence == 0:
                cursor.inputs, cursor.generation = then.inputs, then.generation + 1
            return barrier
        raise Unusable("No snapshot opens. Run `levbag reset --fresh-model` to start again.")

    def apply_config(self) -> Barrier | None:
        """Acts only if the config differs from the last one applied, so it undoes no rollback."""
        champion = self._state.champion
        if champion is None:
            return self.fresh_model("first start")
        if not differs(champion.blueprint, self._wanted):
            return None
        if champion.learner.learned == 0:
            return self.fresh_model("changed config")
        return self._swap_to(_carried_over(champion, self._wanted), "changed config")

    def _swap_to(self, learned: State, cause: str) -> Barrier:
        state = self._state
        snapshot_id = SnapshotId.now(state.journal_id, state.position, is_barrier=True)
        self._snapshots.save(snapshot_id, Snapshot(state.header(self._wanted), learned))
        return self._swap(Barrier(cause, self._wanted, str(snapshot_id), digest(learned)), learned)

    def _swap(self, barrier: Barrier, learned: State | None) -> Barrier:
        self._state.champion = None  # Frees the old model before the new one is built.
        self._state.champion = Champion.after(barrier, learned)
        self._state.cursor.generation += 1
        _log.info("Starting a new generation of the model", extra={"cause": barrier.cause})
        return barrier


def differs(applied: Blueprint, wanted: Blueprint) -> bool:
    """By meaning, so that a default added in a later release is no change."""
    ours, theirs = ((one.settings, one.input_config, one.window) for one in (applied, wanted))
    return ours != theirs


def check_can_take(champion: Champion, wanted: Blueprint) -> None:
    """Raises `BadUsage` if the config has changed in a way that what is learned can't follow."""
    if champion.blueprint.settings != wanted.settings and champion.learner.learned > 0:
        _carried_over(champion, wanted)


def _carried_over(champion: Champion, wanted: Blueprint) -> State:
    learner, settings = champion.learner, wanted.settings
    if champion.blueprint.settings == settings:
        return learner.export()
    if fixed := fixed_changes(learner.settings, settings):
        problem = ", ".join(
            f"model.{key} from {getattr(learner.settings, key)} to {getattr(settings, key)}"
            for key in fixed
        )
    else:
        try:
            return with_settings(learner.export(), settings)
        except ModelFull as error:
            problem = f"model.{error}"
    raise BadUsage(
        f"The stored model can't take this change of config: {problem}. Change it back, run "
        "`levbag reset --fresh-model` to start again with an empty model, or give the new model "
        "another `name`."
    )
