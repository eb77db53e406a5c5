"""Which snapshots to keep, and how much of the journal they need."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from levbag.config.schema import SnapshotsConfig
from levbag.service.snapshots.snapshot import SnapshotId


class Retention(NamedTuple):
    needed_from: int
    expired: set[SnapshotId]


def recovery_order(ids: Iterable[SnapshotId], journal: str) -> list[SnapshotId]:
    """Those that recovery could start from, best first. Offsets decide, as clocks may disagree."""
    usable = (one for one in ids if one.journal == journal and not one.is_barrier)
    return sorted(usable, key=lambda one: one.position, reverse=True)


def plan_retention(ids: Collection[SnapshotId], journal: str, config: SnapshotsConfig) -> Retention:
    recent = recovery_order(ids, journal)[: config.keep]
    # Until there are enough to fall back on, the whole journal is the fallback.
    needed_from = recent[-1].position if len(recent) == config.keep else 0
    barriers = {one for one in ids if one.is_barrier and one.journal == journal}
    kept = {*recent, *(one for one in barriers if one.position >= needed_from)}
    return Retention(needed_from, set(ids) - kept)
