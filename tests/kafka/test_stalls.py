"""When a partition counts as stalled. The fault suite stalls one on real brokers."""

from levbag.kafka.stalls import StallDetector

BUSY, QUIET = ("events", 0), ("events", 1)


class Checks:
    """Runs a detector's checks a second apart, against ends that the test sets."""

    def __init__(self, ends):
        self.ends, self.now = ends, 0
        self._detector = StallDetector(self._request_ends, timeout=5, clock=lambda: self.now)

    def _request_ends(self, partitions):
        return lambda: self.ends and {at: self.ends[at] for at in partitions if at in self.ends}

    def run(self, count, positions_at, seconds_apart=1):
        """By time, the partitions that were found stalled."""
        found = {}
        for _ in range(count):
            self.now += seconds_apart
            if stalled := self._detector.stalled(positions_at(self.now)):
                found[self.now] = stalled
        return found


def test_a_partition_that_stands_still_before_its_end_is_found_beside_one_that_moves():
    checks = Checks({BUSY: 1000, QUIET: 11})
    assert checks.run(10, lambda now: {BUSY: now, QUIET: 10}) == {7: [QUIET]}


def test_a_partition_that_is_read_to_its_end_may_stand_still():
    assert Checks({QUIET: 10}).run(100, lambda now: {QUIET: 10}) == {}


def test_a_partition_that_moves_slowly_is_not_stalled():
    assert Checks({QUIET: 1000}).run(100, lambda now: {QUIET: now // 6}) == {}


def test_nothing_is_stalled_while_its_broker_is_away_or_has_yet_to_answer():
    assert Checks({BUSY: 0}).run(100, lambda now: {QUIET: 10}) == {}
    assert Checks(None).run(100, lambda now: {QUIET: 10}) == {}


def test_a_partition_that_was_behind_when_its_broker_went_away_is_not_stalled():
    checks = Checks({QUIET: 11})
    assert checks.run(4, lambda now: {QUIET: 10}) == {}
    checks.ends = {BUSY: 0}
    assert checks.run(100, lambda now: {QUIET: 10}) == {}


def test_time_in_which_the_consumer_was_not_asked_for_records_does_not_count():
    assert Checks({QUIET: 11}).run(6, lambda now: {QUIET: 10}, seconds_apart=60) == {}


def test_each_new_consumer_gets_twice_as_long_until_the_partition_moves():
    checks = Checks({QUIET: 100})
    assert list(checks.run(40, lambda now: {QUIET: 10})) == [7, 17, 37]
    assert list(checks.run(10, lambda now: {QUIET: 11})) == [47]
