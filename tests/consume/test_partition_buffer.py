from levbag.consume.partition_buffer import PartitionBuffer
from levbag.join.watermark import Watermark
from levbag.kafka.reader import Record

NOW = 1_000_000


def buffer_with(*times):
    buffer = PartitionBuffer()
    buffer.add([Record("t", 0, offset, time, None, b"") for offset, time in enumerate(times)])
    return buffer


def test_the_slowest_partition_sets_the_time_and_waits_start_between_it_and_now():
    watermark = Watermark(0)
    watermark.advance(NOW, {"events": 500, "labels": 900})
    watermark.advance(NOW, {"events": 1, "labels": 900})
    assert watermark.watermark == 500
    assert [watermark.held_at(time) for time in (1, 600, 10**15, -1)] == [500, 600, NOW, NOW]


def test_one_absurd_timestamp_moves_nothing():
    buffer = buffer_with(500, 501, 502, 10**15)
    times = []
    for _ in range(5):
        times.append(buffer.time_reached(position=4, has_more=True))
        buffer.take(1)
    assert times == [500, 501, 501, 501, 501]
    assert buffer_with(1, 600, 601).typical_time() == 600


def test_a_sparse_partition_has_reached_its_next_record():
    assert buffer_with(900).time_reached(position=1, has_more=False) == 900


def test_a_partition_shows_the_wall_time_only_once_read_to_where_it_then_ended():
    buffer = buffer_with(500)
    buffer.saw_end(NOW, offset=3)
    buffer.take(1)
    assert buffer.time_reached(position=1, has_more=False) == 0  # An open transaction holds it.
    assert buffer.time_reached(position=3, has_more=False) == NOW
