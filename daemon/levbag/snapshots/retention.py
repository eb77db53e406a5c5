"""Which snapshots to keep, and how much of the journal they need."""

from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import NamedTuple

from levbag.config.snapshots import SnapshotsConfig
from levbag.snapshots.snapshot import SnapshotId

_HOUR = 3600  # seconds
_DAY = 24 * _HOUR


class Retention(NamedTuple):
    """What may be deleted."""

    needed_from: int  # The journal before this offset may go.
    expired: set[SnapshotId]


def recovery_order(ids: Iterable[SnapshotId], journal: str) -> list[SnapshotId]:
    """Those that recovery could start from, best first. Offsets decide, as clocks may disagree."""
    usable = (one for one in ids if one.journal == journal and not one.is_barrier)
    return sorted(usable, key=lambda one: one.position, reverse=True)


def plan_retention(
    ids: Collection[SnapshotId],
    journal: str,
    config: SnapshotsConfig,
    is_intact: Callable[[SnapshotId], bool],
) -> Retention:
    """Only intact snapshots count towards the limits, so a damaged one displaces no good one."""
    recent = list(islice(filter(is_intact, recovery_order(ids, journal)), config.keep))
    # Until there are enough to fall back on, the whole journal is the fallback.
    needed_from = recent[-1].position if len(recent) == config.keep else 0
    kept = {one for one in ids if one.journal == journal and one.position >= needed_from}

    by_age = sorted((one for one in ids if not one.is_barrier), key=lambda o: (o.taken, o.position))
    history = _first_of_each(_HOUR, config.keep_hourly, by_age, is_intact)
    history |= _first_of_each(_DAY, config.keep_daily, by_age, is_intact)
    kept |= history | _left_by_other_journals(by_age, journal, config.keep, history)
    return Retention(needed_from, set(ids) - kept)


def _first_of_each(
    seconds: int, count: int, by_age: list[SnapshotId], is_intact: Callable[[SnapshotId], bool]
) -> set[SnapshotId]:
    """Counts only periods that have a snapshot, so that an idle week doesn't erase the history."""
    periods: dict[int, list[SnapshotId]] = {}
    for one in by_age:
        periods.setdefault(int(one.taken.timestamp()) // seconds, []).append(one)
    # A period's only snapshot is kept unchecked, which spares a download of the whole history.
    firsts = (
        next(filter(is_intact, candidates[:-1]), candidates[-1])
        for candidates in reversed(periods.values())
    )
    return set(islice(firsts, count))


def _left_by_other_journals(
    by_age: list[SnapshotId], journal: str, keep: int, history: set[SnapshotId]
) -> set[SnapshotId]:
    """After a reset they go one by one, and the last stays as long as the history reaches it."""
    others = [one for one in by_age if one.journal != journal]
    lasts = {one.journal: one for one in others}.values()
    in_reach = {last for last in lasts if any(one.taken <= last.taken for one in history)}
    return in_reach | {one for one in by_age[-keep:] if one.journal != journal}
