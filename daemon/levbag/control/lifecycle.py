"""Replacing the model. Every way to do it ends in a barrier."""

import logging

import msgspec

from levbag.config.schema import FORMER, Config
from levbag.control.commands import NO_CHALLENGER
from levbag.control.importing import check_challenger_name, fitted
from levbag.errors import BadUsage, Failure
from levbag.journal.records import Barrier
from levbag.journal.state import ReplicaState, models_after
from levbag.models.artifact import Trained, open_trained
from levbag.models.challenger import learner_of, new_challenger, restarted
from levbag.models.challengers import (
    empty_challenger,
    empty_challengers,
    imported_among,
    reconciled,
)
from levbag.models.decisions import after_edit, aligned, decisions_of, named_in
from levbag.models.model_set import DeployedModels
from levbag.models.spec import ModelSpec, new_aggregates, new_learner
from levbag.snapshots.snapshot import Snapshot, SnapshotId, digest, digests
from levbag.snapshots.store import SnapshotStore, Unusable
from levbag_core.archive import State
from levbag_core.encoding import limits
from levbag_core.encoding.values import quoted
from levbag_core.learning.growth import Limit
from levbag_core.learning.stored import recipe_of, settings_of, with_settings
from levbag_core.model import Model, ModelFull
from levbag_core.retuning import fixed_changes
from levbag_core.settings import parse_size

_log = logging.getLogger(__name__)
_MOST_WITHOUT_ENTRY = 4  # imported challengers, whose memory the config doesn't show
_LIMITS = {
    Limit.FEATURES: f"the limit of {limits.FEATURES} features",
    Limit.CLASSES: f"the limit of {limits.CLASSES} classes",
    Limit.MEMORY: "its max_memory",
}


class ModelLifecycle:
    """Replaces the models in memory. Each swap returns a `Barrier`, which must be committed.

    One that raises has changed nothing that is journaled. There is no memory for the old models
    beside the new ones and their export, so what can be tried is tried first. If a model that
    passed still won't open, the state is left without a champion, and must be recovered.
    """

    def __init__(self, config: Config, snapshots: SnapshotStore, state: ReplicaState) -> None:
        self._snapshots = snapshots
        self._state = state
        self._wanted = ModelSpec.of(config)

    def fresh_model(self, cause: str) -> Barrier:
        barrier = Barrier(cause, self._wanted, since=self._since, experts=self._wanted.new_experts)
        models_after(barrier, None)  # A trial: empty models take next to no memory.
        return self._swap(barrier, None, {}, None)

    def roll_back(self, snapshot_id: str) -> Barrier:
        if SnapshotId.parse(snapshot_id) is None:
            raise Unusable(f"{snapshot_id!r} is not a snapshot's id. See `levbag snapshot list`.")
        return self._return_to(self._snapshots.load(snapshot_id), f"rollback to {snapshot_id}")

    def salvage(self) -> Barrier:
        """Goes on from the newest snapshot that opens, whatever has become of its journal."""
        stored = (one for one in self._snapshots.sizes() if not one.is_barrier)
        for snapshot_id, snapshot in self._snapshots.readable(stored):
            checkpoint, then = self._state.checkpoint, snapshot.header.checkpoint
            barrier = self._return_to(snapshot, f"reset to {snapshot_id}")
            if checkpoint.sequence == 0:
                checkpoint.inputs, checkpoint.generation = then.inputs, then.generation + 1
            return barrier
        raise Unusable("No snapshot opens. Run `levbag reset --fresh-model` to start again.")

    def promote(self, name: str) -> Barrier:
        """The champion steps into the shadow. The config that was last applied stays so."""
        models = self._models_with(name)
        if not models.challengers[name].learner.learned:
            raise Failure(f"The challenger {name} has learned nothing yet. Wait for labels.")
        if limit := models.challengers[name].learner.limit_against(models.champion):
            cure = "Raise its max_memory first" if limit == Limit.MEMORY else "Try a new challenger"
            raise Failure(
                f"The challenger {name} has no room for all of the champion's features and "
                f"classes within {_LIMITS[limit]}, so as champion it would refuse events. {cure}."
            )
        others = aligned(models.export_challengers(), models.spec, models.champion.settings)
        promoted = learner_of(others.pop(name))
        others[FORMER] = new_challenger(models.champion.export(), self._since)
        barrier = Barrier(f"promotion of {name}", models.spec)
        return self._swap_to(barrier, promoted, others, models.export_aggregates())

    def open_import(self, upload: str) -> Trained:
        """The uploaded file, with its learner fitted to the config. It changes nothing."""
        trained, learner = self._open(upload)
        return trained._replace(learner=learner)

    def _open(self, upload: str, challenger: str | None = None) -> tuple[Trained, State]:
        """The uploaded file as it is, and its learner as it would run here."""
        models, data = self._state.models, self._snapshots.read_upload(upload)
        in_use = models.champion.feature_types if models else {}
        try:
            trained = open_trained(data)
            return trained, fitted(trained, self._wanted, in_use, challenger)
        except BadUsage as error:
            raise BadUsage(f"The leader refuses the file: {error}.") from error

    def import_model(self, trained: Trained) -> Barrier:
        """`trained` is from `open_import`."""
        models = self._state.models
        others = (
            self._reconciled(models) if models else empty_challengers(self._wanted, self._since)
        )
        aggregates = trained.aggregates or (models.export_aggregates() if models else None)
        return self._swap_to(Barrier("import", self._wanted), trained.learner, others, aggregates)

    def import_challenger(self, upload: str, name: str) -> Barrier:
        """Takes only the file's learner. It replaces any challenger of that name."""
        check_challenger_name(name)
        if (models := self._state.models) is None:
            raise Failure("There is no champion to challenge yet. Ask again once one is serving.")
        others = self._reconciled(models)
        unlisted = imported_among(others).keys() - self._wanted.challengers.keys() - {name}
        if name not in self._wanted.challengers and len(unlisted) >= _MOST_WITHOUT_ENTRY:
            raise Failure(
                f"{len(unlisted)} imported challengers already run with no entry in the config: "
                f"{', '.join(sorted(unlisted))}. Import under one of those names, remove one "
                f"with `levbag remove-challenger`, or add {name} to `challengers` first."
            )
        trained, learner = self._open(upload, name)
        others[name] = new_challenger(learner, self._since, named_in(settings_of(trained.learner)))
        return self._swap_challengers(f"import of the challenger {name}", models, others)

    def remove_challenger(self, name: str) -> Barrier:
        """For an imported one, or `former`. An entry of that name starts again, empty."""
        models = self._models_with(name)
        if name in self._wanted.challengers and not models.challengers[name].standing.is_imported:
            raise Failure(
                f"The challenger {name} comes from the config. Take it out of `challengers`, "
                "and restart."
            )
        others = {key: one for key, one in self._reconciled(models).items() if key != name}
        if name in self._wanted.challengers:
            others[name] = empty_challenger(name, self._wanted, self._since)
        return self._swap_challengers(f"removal of the challenger {name}", models, others)

    def apply_config(self) -> Barrier | None:
        """Acts only if the config differs from the last one applied, so it undoes no rollback.

        Call it until it returns None. Empty challengers get the champion's decisions only by a
        second barrier, as a replica of release 0.1 would build them without.
        """
        models, wanted = self._state.models, self._wanted
        if models is None:
            return self.fresh_model("first start")
        applied = models.spec
        if differs(applied, wanted):
            barrier = Barrier("changed config", wanted)
            if models.champion.learned == 0:
                return self._start_again(barrier, models)
        elif applied.challenger_settings != wanted.challenger_settings or not models.is_aligned:
            barrier = Barrier("changed challengers", wanted, keeps_champion=True)
        else:
            return None
        learned, others = _carried_over(models, wanted), self._reconciled(models)
        return self._swap_to(barrier, learned, others, models.export_aggregates())

    def _start_again(self, barrier: Barrier, models: DeployedModels) -> Barrier:
        """Empty models, before the first label. The aggregates and imported challengers stay."""
        aggregates, imported = models.export_aggregates(), imported_among(self._reconciled(models))
        if aggregates is None and not imported:
            return self.fresh_model(barrier.cause)
        spec = barrier.spec
        learned = new_learner(spec.settings, spec.input_config).export()
        others = empty_challengers(spec, self._since) | imported
        return self._swap_to(barrier, learned, others, aggregates)

    def _models_with(self, challenger: str) -> DeployedModels:
        models = self._state.models
        if models is None or challenger not in models.challengers:
            names = ", ".join(models.challengers if models else ())
            running = f"These are running: {names}." if names else "The model has no challengers."
            raise Failure(
                f"{NO_CHALLENGER} {quoted(challenger)} is running. {running} A promoted challenger "
                "is no longer listed, and 'former' exists only after a promotion. If you added or "
                "changed a challenger in the config, restart the service to start it."
            )
        return models

    def _swap_challengers(
        self, cause: str, models: DeployedModels, others: dict[str, State]
    ) -> Barrier:
        """A command may come before a changed config is applied. It applies only `challengers`."""
        spec = msgspec.structs.replace(models.spec, challengers=self._wanted.challengers)
        barrier = Barrier(cause, spec, keeps_champion=True)
        return self._swap_to(barrier, models.champion.export(), others, models.export_aggregates())

    @property
    def _since(self) -> int:
        """No two barriers of a journal have the same."""
        return self._state.checkpoint.sequence + 1

    def _reconciled(self, models: DeployedModels) -> dict[str, State]:
        present = models.export_challengers()
        return reconciled(present, models.spec, self._wanted, self._since)

    def _return_to(self, snapshot: Snapshot, cause: str) -> Barrier:
        """Its challengers and label sums come back too, as the same labels have reached them."""
        header, learned, present, aggregates = snapshot
        if (models := self._state.models) and models.aggregates:
            aggregates = models.aggregates.export_with_labels_of(aggregates)
        challengers_after = reconciled(present, header.spec, self._wanted, self._since)
        # They enter anew, as the answers that wait for labels are from the selves that they undo.
        others = {name: restarted(one, self._since) for name, one in challengers_after.items()}
        return self._swap_to(Barrier(cause, self._wanted), learned, others, aggregates)

    def _swap_to(
        self, barrier: Barrier, learned: State, others: dict[str, State], aggregates: State | None
    ) -> Barrier:
        """`aggregates` may be of another config. Each replica fits them to the barrier's."""
        state, aggregates = self._state, aggregates if barrier.spec.aggregates else None
        new_aggregates(barrier.spec.definitions, barrier.spec.aggregates_memory)  # a trial
        others = aligned(others, barrier.spec, settings_of(learned))
        for one in (learned, *map(learner_of, others.values())):
            _check_can_build(one)
        snapshot_id = SnapshotId.now(state.journal_id, state.position, is_barrier=True)
        header = state.header(barrier.spec, learned, others)
        header.keeps_champion = barrier.keeps_champion
        self._snapshots.save(snapshot_id, Snapshot(header, learned, others, aggregates))
        barrier.snapshot, barrier.checksum = str(snapshot_id), digest(learned)
        barrier.challengers, barrier.since = digests(others), self._since
        barrier.aggregates = aggregates and digest(aggregates)
        return self._swap(barrier, learned, others, aggregates)

    def _swap(
        self,
        barrier: Barrier,
        learned: State | None,
        others: dict[str, State],
        aggregates: State | None,
    ) -> Barrier:
        checkpoint, labels = self._state.checkpoint, None
        if (old := self._state.models) is not None:
            labels = old.champion.learned + checkpoint.earlier
            old.retire()
        self._state.models = None
        try:
            new = self._state.models = models_after(barrier, learned, others, aggregates)
        except (KeyError, TypeError, ValueError) as error:
            raise Unusable(f"The model is damaged: {error}. The earlier one goes on.") from error
        if labels is not None:  # The ages of the labels that events still wait for go by this.
            checkpoint.earlier = labels - new.champion.learned
        new.champion.earlier = checkpoint.earlier
        if barrier.keeps_champion:
            _log.info("Changed the challengers", extra={"challengers": list(others)})
        else:
            checkpoint.generation += 1
            _log.info("Starting a new generation of the model", extra={"cause": barrier.cause})
        return barrier


def _check_can_build(learned: State) -> None:
    try:
        Model(settings_of(learned), recipe=recipe_of(learned))
    except ValueError as error:
        raise Failure(f"Cannot build the model, so nothing has changed: {error}.") from error


def differs(applied: ModelSpec, wanted: ModelSpec) -> bool:
    """For the champion. By meaning, so that a default added in a later release is no change."""
    return _meaning(applied) != _meaning(wanted)


def _meaning(spec: ModelSpec) -> tuple[object, ...]:
    memory = parse_size(spec.aggregates_memory) if spec.aggregates else None
    return spec.settings, spec.input_config, spec.window, spec.definitions, memory


def check_can_take(models: DeployedModels | None, wanted: ModelSpec) -> None:
    """Raises `BadUsage` if the config has changed in a way that what is learned can't follow."""
    empty_challengers(wanted, since=0)
    if models and models.spec.settings != wanted.settings and models.champion.learned:
        _carried_over(models, wanted)


def _carried_over(models: DeployedModels, wanted: ModelSpec) -> State:
    learner, settings = models.champion, wanted.settings
    if models.spec.settings == settings:
        return learner.export()
    if fixed := fixed_changes(learner.settings, settings):
        problem = ", ".join(
            f"model.{key} from {getattr(learner.settings, key)} to {getattr(settings, key)}"
            for key in fixed
        )
    else:
        try:
            kept = after_edit(learner.settings, models.spec.settings, settings)
            if kept != settings:
                _log.warning(
                    "The champion keeps settings that `model` doesn't name: add them there",
                    extra={
                        k: v for k, v in decisions_of(kept).items() if v != getattr(settings, k)
                    },
                )
            return with_settings(learner.export(), kept)
        except ModelFull as error:
            problem = f"model.{error}"
    raise BadUsage(
        f"The stored model can't take this change of config: {problem}. Change it back, run "
        "`levbag reset --fresh-model` to start again with an empty model, or give the new model "
        "another `name`. After a promotion or an import, `model` must start from that model's "
        "settings."
    )
