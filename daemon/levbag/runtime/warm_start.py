"""Brings the waiting events of an imported model file into the join, a block in each transaction.

The checkpoint says how far that has come, so any later leader goes on with it. No input is read
meanwhile, so a label can't miss its event.
"""

import logging
from dataclasses import replace

from levbag.batch.events import EventBatch
from levbag.batch.predictions import PredictionBatch
from levbag.join import exported
from levbag.snapshots.checkpoint import Checkpoint, WaitingImport
from levbag.snapshots.store import SnapshotStore, Unusable
from levbag_core import archive
from levbag_core.archive import State

_log = logging.getLogger(__name__)


class WarmStart:
    """Keeps a copy of the imported events in the snapshot store until all of them wait here."""

    def __init__(self, snapshots: SnapshotStore, checkpoint: Checkpoint) -> None:
        self._snapshots, self._checkpoint = snapshots, checkpoint
        self._waiting: State | None = None
        self._finished: str | None = None  # the copy to delete, once that is committed

    @property
    def is_loading(self) -> bool:
        return self._checkpoint.waiting_import is not None

    def store(self, waiting: State) -> str:
        """Makes the copy, as the operator's own upload goes when the command is answered."""
        return self._snapshots.upload(archive.pack(waiting))

    def begin(self, upload: str, now: int) -> None:
        """Call it after the swap of the model. `now` is on the join's clock."""
        self._checkpoint.waiting_import = WaitingImport(upload, now, self._checkpoint.earlier)

    def next_events(self) -> list[EventBatch]:
        """The next block. The checkpoint then counts it as done."""
        progress = self._checkpoint.waiting_import
        assert progress is not None
        try:
            if self._waiting is None:
                self._waiting = archive.unpack(self._snapshots.read_upload(progress.upload))
            batches = exported.read_block(self._waiting, progress.blocks_done, progress.time)
            progress.blocks_done += 1
            is_finished = progress.blocks_done == exported.blocks_in(self._waiting)
        except (Unusable, archive.Damaged) as error:
            _log.error(
                "The rest of the imported events can't wait for labels: import the file again",
                extra={"cause": str(error)},
            )
            batches, is_finished = [], True
        if is_finished:
            self._checkpoint.waiting_import = self._waiting = None
            self._finished = progress.upload
        return [_counted_from(batch, progress.earlier) for batch in batches]

    def clean_up(self) -> None:
        """Call it after each block's commit."""
        if self._finished is not None:
            self._snapshots.delete_upload(self._finished)
            self._finished = None


def _counted_from(batch: EventBatch, earlier: int) -> EventBatch:
    """Puts the answers on the service's count of labels, by which each label's age is found."""
    answers = batch.predictions.champion
    answers = replace(answers, earlier=answers.earlier + earlier)
    return replace(batch, answers=PredictionBatch(answers, {}))
