from levbag.late.clock import Clock

NOW = 1_000_000
EVENTS, LABELS = ("events", 0), ("labels", 0)


def test_the_slowest_partition_sets_the_time_and_a_fully_read_one_shows_the_wall():
    clock = Clock(0)
    clock.observe(EVENTS, [500, 501, 502])
    clock.advance(NOW, {EVENTS: False, LABELS: False})
    assert clock.watermark == 0
    clock.advance(NOW, {EVENTS: False, LABELS: True})
    assert clock.watermark == 501
    clock.advance(NOW + 1, {EVENTS: True, LABELS: True})
    assert clock.watermark == NOW + 1


def test_one_absurd_timestamp_moves_nothing():
    clock = Clock(0)
    clock.observe(EVENTS, [500, 1, 501, 10**15])
    clock.advance(NOW, {EVENTS: False})
    assert clock.watermark == 500
    assert [clock.held_at(time) for time in (1, 600, 10**15, -1)] == [500, 600, NOW, NOW]


def test_after_a_freeze_the_wall_is_not_trusted_at_once():
    clock = Clock(0)
    clock.advance(NOW, {LABELS: True})
    for later in (60_000, 60_900):
        clock.advance(NOW + later, {LABELS: True})
        assert clock.watermark == NOW
    clock.advance(NOW + 61_000, {LABELS: True})
    assert clock.watermark == NOW + 61_000
