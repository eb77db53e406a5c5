import random
from itertools import pairwise

import numpy as np
import pytest

from levbag.batch.events import objects
from levbag.config.schema import Sections
from levbag.snapshots.snapshot import digest
from levbag_core.aggregates import inputs
from levbag_core.aggregates.aggregates import Aggregates, Occurrences
from levbag_core.aggregates.layout import RATED_CLASSES
from levbag_core.archive import NewerFormat, State
from levbag_core.encoding.table import Table
from tests.support.plain_aggregates import DAY, PlainAggregates

HOUR = DAY // 24
START = 20_000 * DAY
CONFIG = {
    "user": {"by": "user", "of": ["amount", "size"], "over": ["6h", "2d", "30d"]},
    "pair": {"by": ["user", "shop"], "over": ["1d"]},
    "shop": {"by": "shop", "of": "amount", "over": ["12h", "7d"]},
}
ONE = {"user": {"by": "user", "of": "amount", "over": ["1h", "1d"]}}


def new(config=CONFIG, memory=1 << 20, state=None):
    return Aggregates(Sections(aggregates=config).definitions, memory, state)


def run(aggregates, rows):
    """Each row is an event and None, or an earlier event and its label. Returns the features."""
    table = Table.from_rows([event for event, _ in rows])
    columns = {inputs.TIME: table.matrix(["time"])[:, 0]}
    for one in aggregates.layout.definitions:
        columns[inputs.key_column(one.by)] = inputs.hashed_keys(table, one.by)
        columns |= {inputs.value_column(field): table.matrix([field])[:, 0] for field in one.of}
    occurrences = Occurrences(Table.from_columns(columns), objects([label for _, label in rows]))
    return aggregates.run(occurrences, np.ones(len(rows), bool)).rows()


def stream(seed, count=250, classes="abc"):
    """Some events come up to an hour late, and some lack a key or a number."""
    chance, rows, events, time = random.Random(seed), [], [], START
    for _ in range(count):
        time += chance.choice([0, 1, chance.randrange(HOUR), chance.randrange(3 * HOUR)])
        event = {
            "time": time - chance.choice([0, 0, 0, chance.randrange(HOUR)]),
            "user": chance.choice([None, *range(6), "ann", "bo"]),
            "shop": chance.choice([None, *"stuvw"]),
            "amount": chance.choice([None, 0, chance.uniform(1, 99), chance.uniform(1, 99)]),
            "size": chance.randrange(1, 5),
        }
        events.append(event)
        rows.append((event, None))
        while chance.random() < 0.4:
            rows.append((chance.choice(events[-30:]), chance.choice(classes)))
    return rows


def plainly(twin, rows):
    answers = [twin.label(*row) if row[1] else twin.event(row[0]) for row in rows]
    return [pytest.approx(each, rel=1e-9, abs=1e-300) for each in answers if each is not None]


def at(hours, user="u", amount=10, label=None):
    return {"time": START + round(hours * HOUR), "user": user, "amount": amount}, label


@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_its_plain_twin(seed):
    aggregates, rows = new(), stream(seed)
    assert run(aggregates, rows) == plainly(PlainAggregates(aggregates.layout.definitions), rows)


@pytest.mark.parametrize("seed", range(8))
def test_it_drops_the_keys_that_its_twin_does(seed):
    aggregates, rows = new(memory=2000 + 900 * seed), stream(seed, classes="ab")
    twin = PlainAggregates(aggregates.layout.definitions, aggregates.capacity)
    assert run(aggregates, rows) == plainly(twin, rows)
    assert sum(aggregates.key_counts.values()) == aggregates.capacity == len(twin.histories)
    assert aggregates.nbytes <= aggregates.memory


def test_classes_beyond_the_limit_count_as_labels_and_have_no_rate():
    aggregates, rows = new(ONE), stream(1, classes=[f"c{n}" for n in range(50)])
    assert run(aggregates, rows) == plainly(PlainAggregates(aggregates.layout.definitions), rows)
    assert len(aggregates.layout.classes) == RATED_CLASSES


@pytest.mark.parametrize("memory", [6000, 1 << 20])
@pytest.mark.parametrize("seed", range(4))
def test_cuts_and_snapshots_change_nothing(seed, memory):
    rows, whole, parts = stream(seed, classes="abcde"), new(memory=memory), new(memory=memory)
    cuts, features = sorted(random.Random(seed).sample(range(1, len(rows)), 40)), []
    for start, end in pairwise([0, *cuts, len(rows)]):
        features += run(parts, rows[start:end])
        parts = new(memory=memory, state=parts.export()) if start % 2 else parts
    assert features == run(whole, rows)
    assert digest(parts.export()) == digest(whole.export())
    assert parts.digest() == whole.digest()


def test_a_steady_count_is_that_of_a_window():
    *_, last = run(new(ONE), [at(minute / 60) for minute in range(20_000)])
    assert last["user.count.1h"] == pytest.approx(60, rel=0.01)
    assert last["user.count.1d"] == pytest.approx(1440, rel=0.01)
    assert last["user.since_last"] == 60


def test_a_late_event_leaves_the_sums_that_it_would_have_in_its_place():
    in_order = run(new(ONE), [at(hour, amount=hour) for hour in (1, 2, 3, 4, 5)])
    late = run(new(ONE), [at(hour, amount=hour) for hour in (1, 3, 4, 2, 5)])
    assert late[-1] == pytest.approx(in_order[-1])


def test_spellings_of_a_key_are_one_key():
    features = run(new(ONE), [at(0, user) for user in (17, 17.0, "17", " 17.0", "017", "n/a")])
    assert [each.get("user.count.1h") for each in features] == [0, 1, 2, 3, 0, None]


@pytest.mark.parametrize("hours", [24 * 31 + 9, 24 * 365, 24 * 365 * 7000])
def test_one_event_from_the_far_future_fades_nothing(hours):
    """Not even its own key's sums. It counts as if it had come with the event before it."""

    def features(stray):
        before = [at(0), at(0, label="a"), at(1, "v"), at(1, "v", label="b"), at(2), at(2, "w")]
        after = [at(2, "v", label="a"), at(2, label="b"), at(3), at(3, "v")]
        return run(new(ONE), [*before, stray, *after])[-2:]

    assert features(at(hours)) == features(at(2))


def test_one_event_that_is_days_ahead_fades_no_other_key():
    def features(stray):
        return run(new(ONE), [at(0), at(0, label="a"), at(1, "v"), stray, at(0, label="b"), at(2)])

    assert features(at(24 * 29, "w"))[-1] == features(at(1, "w"))[-1]


def test_a_run_of_late_events_wipes_nothing():
    live = [row for n in range(100) for row in (at(n / 60), at(n / 60, label="a"))]
    backlog = [at(-24 * 40 + n) for n in range(50)]
    after = [at(1, label="b"), at(2)]
    expected = run(new(ONE), [*live, *after])[-1]
    assert run(new(ONE), [*live, *backlog, *after])[-1] == pytest.approx(expected)


def test_a_clock_that_is_put_back_forgets_the_far_future():
    def features(strays):
        run(aggregates := new(ONE), [at(0), at(0, label="a"), at(1, "v"), at(1, "v"), *strays])
        aggregates.put_clock_back(START + HOUR)
        return run(aggregates, [at(0, label="b"), at(2)])

    assert features([at(24 * 9000, "w")] * 3) == features([])


def test_a_first_event_from_1970_misdates_no_other():
    *_, last = run(new(ONE), [at(-START / HOUR, "v"), at(0), at(1)])
    assert last["user.since_last"] == 3600


def test_a_label_counts_even_before_any_event():
    (features,) = run(new(ONE), [at(0, label="a"), at(0)])
    assert features["user.labels.1h"] == features["user.rate.a.1h"] == 1


def test_a_span_may_have_a_dot():
    (definition,) = new({"u": {"by": "user", "over": "1.5h"}}).layout.definitions
    assert definition.gives("u.rate.0.1.5h")
    assert not definition.gives("u.rate.0.5h")


def test_keys_count_again_after_a_run_of_events_with_a_wrong_clock():
    future = [at(24 * 900 + hour) for hour in range(5)]
    *_, last = run(new(ONE), [at(0), *future, *(at(1 + n / 60) for n in range(600))])
    assert last["user.count.1h"] == pytest.approx(60, rel=0.01)


def test_a_stream_goes_on_after_a_long_silence():
    *_, last = run(new(ONE), [at(0, "v"), at(24 * 900, "v"), at(24 * 900), at(24 * 900 + 1)])
    assert (last["user.count.1h"], last["user.since_last"]) == (pytest.approx(np.exp(-1)), 3600)


def test_a_change_of_config_keeps_the_sums_that_still_apply():
    rows, probe = stream(3), {"time": START + 30 * DAY, "user": 1, "shop": "s", "amount": 5}
    run(before := new(), rows)
    changed = {
        "area": {"by": "shop", "over": "7d"},
        "pair": {"by": "shop", "over": "1d"},
        "user": {"by": "user", "of": "amount", "over": ["48h", "9d"]},
    }
    after = new(changed, state=before.export())
    (old,), (now,) = (run(one, [(probe, None)]) for one in (before, after))
    for figure in ("count", "amount.mean", "labels", "rate.b"):
        assert now[f"user.{figure}.48h"] == old[f"user.{figure}.2d"] > 0
    assert now["user.count.9d"] == now["area.count.7d"] == now["pair.count.1d"] == 0
    assert after.key_counts == {"area": 1, "pair": 1, "user": 8}


def test_less_memory_keeps_the_keys_that_were_seen_last():
    run(large := new(ONE), [at(0, user) for user in [*range(100), 3]])
    small = new(ONE, 11 * large.bytes_per_key, large.export())
    found = run(small, [at(0, user) for user in (3, 99, 91, 90)])
    assert [each["user.count.1h"] for each in found] == [2, 1, 1, 0]


def test_a_rollback_takes_the_labels_back_and_leaves_the_events():
    first, second = stream(5, 100, "ab"), stream(5, 200, "xyz")[-120:]
    run(aggregates := new(), first)
    earlier = aggregates.export()
    run(aggregates, second)
    state = aggregates.export_with_labels_of(earlier)
    run(unlabeled := new(), [*first, *(row for row in second if row[1] is None)])
    probes = [row for row in stream(5, 260)[-40:] if row[1] is None]
    assert run(new(state=state), probes) == run(unlabeled, probes)


def test_a_newer_format_is_refused():
    meta, arrays = new().export()
    with pytest.raises(NewerFormat, match="aggregates have format 2"):
        new(state=State(meta | {"format": 2}, arrays))
