from datetime import UTC, datetime, timedelta

from levbag.config.snapshots import SnapshotsConfig
from levbag.snapshots.retention import plan_retention
from levbag.snapshots.snapshot import SnapshotId

START = datetime(2026, 3, 1, tzinfo=UTC)
OURS, EARLIER = "aaaaaaaa", "bbbbbbbb"
HOUR, DAY = 60, 24 * 60
NO_HISTORY = {"keep_hourly": 0, "keep_daily": 0}


def at(minute, journal=OURS, is_barrier=False):
    """A snapshot whose position is the minute at which it was taken."""
    return SnapshotId(START + timedelta(minutes=minute), journal, minute, is_barrier)


def live_through(snapshots, damaged=(), **config):
    """Prunes after each snapshot. Returns the positions of those left, and the last trim."""
    left, config = set(), SnapshotsConfig(**config)
    for new in snapshots:
        left.add(new)
        plan = plan_retention(left, new.journal, config, lambda one: one.position not in damaged)
        left -= plan.expired
    return sorted(one.position for one in left), plan.needed_from


def test_hourly_and_daily_ones_are_kept_but_do_not_hold_back_the_trim():
    minutes = range(0, 10 * DAY, 10)
    left, needed_from = live_through(map(at, minutes))
    daily, hourly = range(3 * DAY, 10 * DAY, DAY), range(9 * DAY, 10 * DAY, HOUR)
    assert left == sorted({*daily, *hourly, *minutes[-5:]})
    assert needed_from == minutes[-5]


def test_an_idle_month_erases_no_history():
    minutes = [0, HOUR, 2 * HOUR, *range(30 * DAY, 30 * DAY + 3)]
    assert live_through(map(at, minutes), keep=2)[0] == minutes


def test_damaged_ones_never_displace_the_last_good_one_or_trim_its_journal():
    left, needed_from = live_through(map(at, range(1, 9)), range(4, 9), keep=2, **NO_HISTORY)
    assert (left[:2], needed_from) == ([2, 3], 2)
    assert live_through(map(at, range(1, 9)), range(2, 9), keep=2, **NO_HISTORY)[1] == 0


def test_a_damaged_one_goes_once_it_is_passed_and_does_not_stand_for_its_hour():
    assert live_through(map(at, range(9)), damaged=[0, 4], keep=2) == ([1, 7, 8], 7)


def test_a_barrier_stays_while_a_recent_snapshot_must_replay_across_it():
    history = [at(1), at(2), at(3, is_barrier=True), at(4), at(5)]
    assert live_through(history[:-1], keep=2, **NO_HISTORY)[0] == [2, 3, 4]
    assert live_through(history, keep=2, **NO_HISTORY)[0] == [4, 5]


def test_those_of_an_earlier_journal_go_one_by_one_and_the_last_stays_with_the_history():
    before = [at(minute, EARLIER) for minute in range(10)]
    assert live_through([*before, at(10)], keep=4, **NO_HISTORY) == ([7, 8, 9, 10], 0)
    after = [*before, *map(at, range(10, 20))]
    assert live_through(after, keep=2) == ([0, 9, 18, 19], 18)
    week = [at(day * DAY) for day in range(1, 8)]
    assert live_through(after + week, keep=2, keep_hourly=2)[0] == [one.position for one in week]
