import base64
import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from levbag.config.loading import load_config
from levbag.offline.init import aggregates, event_log, survey
from tests.support.histories import DAY, HOUR, START, iso, payments, write_csv, write_json

ROWS = 6000
RANDOM = np.random.default_rng


def comments():
    """The written config's comments as one line, wherever they were wrapped."""
    lines = (line.strip() for line in Path("c.yaml").read_text().splitlines())
    return " ".join(line.removeprefix("# ") for line in lines if line.startswith("#"))


@pytest.fixture
def init(levbag):
    """Run `init` on some columns, or a file. Return the config and what was said."""

    def run(columns, *flags):
        source = write_csv(Path("history.csv"), columns) if type(columns) is dict else columns
        status, _, said = levbag("init", source, "--out", "c.yaml", "--force", *flags)
        assert status == 0, said
        return load_config(Path("c.yaml")), said

    return run


@pytest.fixture
def evaluate(levbag):
    def run(*flags, source="history.csv"):
        status, out, said = levbag("evaluate", source, "--config", "c.yaml", "--json", *flags)
        assert status == 0, said
        assert json.loads(out)["rejected"] == 0, said
        return json.loads(out)

    return run


def keys_of(config):
    return {tuple(one.by): one.of for one in config.aggregates.values()}


def is_for_payments(config, name=str):
    input = config.input
    assert (input.id, input.label, input.time) == tuple(map(name, ("ref", "fraud", "at")))
    assert input.types == {
        name("shop"): "category",
        name("device"): "category",
        name("amount"): "number",
    }
    assert set(input.ignore) == {name("customer"), name("settled")}
    assert keys_of(config) == {(name("shop"),): [], (name("customer"),): [name("amount")]}
    assert config.late_labels.time == name("settled")
    return 3 * DAY < config.late_labels.max_wait <= 4 * DAY


def test_with_no_flag_the_config_works_as_it_is(init, evaluate, levbag):
    config, said = init(payments())
    assert is_for_payments(config)
    assert (config.name, config.topics.labels) == ("history", ["history-labels"])
    assert (config.model.positive_class, config.metrics.window) == ("1", 2000)
    assert "--label-time" in said
    assert "Warning" not in said
    assert levbag("check", "--config", "c.yaml", "--offline")[0] == 0
    assert evaluate()["roc_auc"] > 0.8


def test_neither_names_nor_the_order_of_columns_and_rows_matter(init):
    columns, order = payments(), RANDOM(2).permutation(ROWS)
    names = {name: f"c{n}" for n, name in enumerate(RANDOM(3).permutation(list(columns)))}
    shuffled = {new: np.asarray(columns[old])[order] for old, new in names.items()}
    assert is_for_payments(init(shuffled, "--label", names["fraud"])[0], names.get)


def test_a_history_larger_than_the_samples_gets_the_same_config(init, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 4000)
    monkeypatch.setattr(event_log, "MOST_ROWS", 6000)
    assert is_for_payments(init(payments(12_000))[0])
    assert "even sample of" in comments()


def test_standard_input(init, monkeypatch):
    with write_csv(Path("history.csv"), payments()).open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        config, _ = init("-")
    assert is_for_payments(config)
    assert config.name == "c"


@pytest.mark.parametrize("inside", [(), ("customer", "shop", "device", "amount")])
def test_json_lines_with_and_without_a_features_object(init, evaluate, inside):
    write_json(Path("history.jsonl"), payments(), inside)
    assert is_for_payments(init("history.jsonl", "--label", "fraud", "--id", "ref")[0])
    assert evaluate("--limit", 500, source="history.jsonl")["learned"] == 500


def test_amounts_in_quotes_are_numbers(init):
    columns = payments()
    write_json(Path("history.jsonl"), columns | {"amount": columns["amount"].astype(str)})
    assert is_for_payments(init("history.jsonl")[0])


def test_parquet_with_timestamps_and_long_hashes(init, evaluate):
    columns = payments()
    columns |= {name: columns[name].astype("M8[s]") for name in ("at", "settled")}
    pq.write_table(pa.table(columns | {"customer": columns["customer"] + 2**62}), "history.parquet")
    assert is_for_payments(init("history.parquet")[0])
    assert evaluate("--limit", 500, source="history.parquet")["learned"] == 500


def test_flags_are_written_down_and_may_be_given_again(init, evaluate):
    columns = payments(1000) | {"w": np.ones(1000), "checked": payments(1000)["at"] + HOUR}
    del columns["settled"]
    flags = "--label FRAUD --id ref --weight w --ignore device --time at --label-time checked"
    config, said = init(columns, *flags.split())
    assert (config.input.label, config.input.weight) == ("fraud", "w")
    assert {"device", "checked"} <= set(config.input.ignore)
    assert (config.late_labels.time, config.late_labels.max_wait) == ("checked", 75 * 60)
    assert "Note" not in said
    assert evaluate()["log_loss"] == evaluate(*flags.split())["log_loss"]


def test_a_file_of_chargebacks_gives_a_default_label(init, evaluate):
    columns = payments()
    is_fraud, settled = columns.pop("fraud") == 1, columns.pop("settled")
    chargebacks = {"ref": columns["ref"][is_fraud], "date": iso(settled[is_fraud])}
    write_csv(Path("labels.csv"), chargebacks | {"outcome": ["fraud"] * is_fraud.sum()})
    config, said = init(columns, "--labels", "labels.csv", "--id", "ref")
    assert (config.input.label, config.model.positive_class) == ("outcome", "fraud")
    assert (config.late_labels.default_label, config.late_labels.max_wait) == ("not fraud", 4 * DAY)
    assert ("shop",) in keys_of(config)
    assert "'not fraud'" in said
    assert evaluate("--labels", "labels.csv")["roc_auc"] > 0.8


@pytest.mark.parametrize("other", ["", "0"])
def test_label_times_for_one_class_give_a_default_label(init, evaluate, other):
    columns = payments(2000)
    columns["settled"] = np.where(columns["fraud"], iso(columns["settled"]), "")
    columns["fraud"] = np.where(columns["fraud"], "1", other)
    config, said = init(columns)
    assert (config.late_labels.time, config.late_labels.default_label) == ("settled", "0")
    assert "leak" not in said
    assert evaluate()["recall"].keys() == {"0", "1"}


def test_one_class_without_label_times_gets_a_guessed_wait(init, evaluate):
    columns = payments(1000)
    del columns["settled"]
    config, _ = init(columns | {"fraud": np.where(columns["fraud"], "yes", "")})
    assert (config.late_labels.default_label, config.late_labels.max_wait) == ("no", DAY)
    assert evaluate()["recall"].keys() == {"no", "yes"}


def test_a_default_labels_wait_that_outlasts_the_history_is_warned_of(init):
    columns = payments(500, days=5)
    assert "last beyond" in init(columns | {"fraud": np.where(columns["fraud"], "1", "")})[1]


def test_one_absurd_delay_does_not_set_the_wait_and_none_is_over_ten_years(init):
    columns = payments(3000)
    columns["settled"][5] += 900 * DAY
    assert init(columns)[0].late_labels.max_wait == 4 * DAY
    columns["settled"] += 4000 * DAY
    assert init(columns)[0].late_labels.max_wait == 3650 * DAY


def bookings():
    """A stay is known when it ends, and a cancellation before the day of arrival."""
    random, time = RANDOM(4), payments(2000)["at"]
    arrival = (time // DAY + random.geometric(0.05, 2000)) * DAY
    is_cancelled = random.random(2000) < 0.3
    cancelled_at = time + (arrival - time) * random.random(2000)
    return {
        "c1": iso(arrival),
        "c2": iso(np.where(is_cancelled, cancelled_at, arrival + 2 * DAY + 11 * HOUR)),
        "c3": iso(START - random.integers(0, 2000, 2000) * DAY),
        "c4": iso(time),
        "label": is_cancelled,
    }


@pytest.mark.parametrize("order", [np.arange(2000), RANDOM(5).permutation(2000)])
def test_dates_of_arrival_and_of_signing_up_stay_features(init, order):
    config, _ = init({name: np.asarray(values)[order] for name, values in bookings().items()})
    assert (config.input.time, config.late_labels.time) == ("c4", "c2")
    assert config.input.types == {"c1": "time", "c3": "time"}


def test_a_time_that_could_as_well_be_the_labels_is_not_learned_from(init):
    config, said = init({name: [str(v)[:10] for v in vs] for name, vs in bookings().items()})
    assert config.late_labels.time == "c2"
    assert set(config.input.ignore) == {"c1", "c2"}
    assert "'c1' could also be the labels' time" in said


def test_a_later_moment_is_ignored_but_a_fixed_term_is_not(init):
    columns = payments(1000)
    later = {"c1": columns["at"] + RANDOM(1).integers(1, HOUR, 1000), "c2": columns["at"] + DAY}
    config, said = init(later | columns, "--label-time", "settled")
    assert ("c1" in config.input.ignore, config.input.types["c2"]) == (True, "time")
    assert "'c1' is a time after the event's" in said


def test_a_date_of_birth_is_not_the_events_time(init, evaluate):
    born = iso(START - RANDOM(1).integers(20 * 365, 70 * 365, 200) * DAY)
    config, _ = init({"c1": born, "label": [0, 1] * 100})
    assert (config.input.time, config.input.types) == (None, {"c1": "time"})
    assert evaluate()["learned"] == 200


def test_a_date_that_is_named_as_a_plan_is_not_the_labels_time(init):
    columns = bookings()
    config, _ = init({"due": columns["c1"], "at": columns["c4"], "label": columns["label"]})
    assert (config.late_labels, config.input.types) == (None, {"due": "time"})


@pytest.mark.parametrize(
    ("spell", "day_first"),
    [
        (lambda time: int(time.timestamp()) * 10**9, None),
        (lambda time: time.strftime("%Y%m%d"), None),
        (lambda time: time.strftime("%d %b %Y %H:%M"), None),
        (lambda time: time.strftime("%d/%m/%Y %H:%M"), True),
        (lambda time: time.strftime("%m/%d/%y %I:%M %p"), False),
    ],
)
def test_spellings_of_times(init, evaluate, spell, day_first):
    columns = payments(300)
    for name in ("at", "settled"):
        columns[name] = list(map(spell, columns[name].astype("M8[s]").tolist()))
    config, said = init(columns)
    assert (config.input.time, config.late_labels.time) == ("at", "settled")
    assert config.input.day_first is day_first
    assert "Warning" not in said
    assert evaluate()["learned"] == 300


def test_dates_that_read_both_ways_get_a_guess_and_a_warning(init):
    dates = [f"{day:02}/03/2026" for day in range(1, 11) for _ in range(5)]
    config, said = init({"day": dates, "label": [0, 1] * 25})
    assert config.input.day_first is True
    assert "is a guess: check input.day_first" in said


def test_a_spreadsheets_day_numbers_are_warned_of(init):
    columns = payments(300)
    _, said = init({"c1": columns["at"] / DAY + 25_569, "label": columns["fraud"]})
    assert "'c1' seems to hold a spreadsheet's day numbers" in said


def test_a_last_column_of_dates_is_not_taken_for_the_label(levbag):
    columns = payments(100)
    write_csv(Path("history.csv"), {"fraud": columns["fraud"], "known": iso(columns["settled"])})
    status, _, said = levbag("init", "history.csv", "--out", "c.yaml")
    assert (status, "'known' holds times" in said) == (2, True)


def test_long_ids_are_no_times_and_leading_zeros_make_codes(init, evaluate):
    random = RANDOM(6)
    columns = {
        "a": np.arange(2000) + 1_500_000_000,
        "b": random.integers(0, 150, 2000) + 1_200_000_000,
        "c": random.integers(0, 40, 2000) + 10**18,
        "d": [f"{n:05}" for n in random.poisson(50, 2000)],
        "e": ["same"] * 2000,
        "f": [f"note number {n}" for n in range(2000)],
        "g": [""] * 2000,
        "h": np.where(random.random(2000) < 0.1, "unknown", random.poisson(50, 2000).astype(str)),
        "label": random.integers(0, 2, 2000),
    }
    config, _ = init(columns)
    assert (config.input.id, config.input.time, config.aggregates) == ("a", None, {})
    assert config.input.types == dict.fromkeys("bcd", "category") | {"h": "number"}
    assert config.input.ignore == ["e", "f", "g"]
    assert "run init again with --time" in comments()
    assert evaluate()["learned"] == 2000


def test_a_files_only_column_is_not_ignored(init, evaluate):
    _, said = init({"text": [f"message {n}" for n in range(50)], "label": ["a", "b"] * 25})
    assert "no column seems fit" in said
    assert evaluate()["learned"] == 50


def test_a_pair_of_keys_is_chosen_where_it_says_more_than_each(init):
    random = RANDOM(7)
    user, topic = random.integers(0, 30, (2, 12_000))
    taste = random.normal(0, 3, (30, 30)) + random.normal(0, 1, (30, 1)) + random.normal(0, 1, 30)
    columns = {
        "at": START + np.arange(12_000) * 60,
        "user": [f"u{n}" for n in user],
        "topic": [f"t{n}" for n in topic],
        "label": random.random(12_000) < 1 / (1 + np.exp(-taste[user, topic])),
    }
    assert sorted(map(sorted, keys_of(init(columns)[0]))) == [
        ["topic"],
        ["topic", "user"],
        ["user"],
    ]


def test_a_key_that_only_repeats_another_gets_no_aggregate(init):
    columns = payments()
    config, _ = init({"card": [f"x{n}" for n in columns["customer"]]} | columns)
    assert len(keys_of(config).keys() & {("card",), ("customer",)}) == 1
    assert {"card", "customer"} <= set(config.input.ignore)


def test_spans_follow_the_pace_of_the_stream(init):
    columns = payments()
    assert init(columns)[0].aggregates["shop"].over == ["1d", "7d", "30d"]
    faster = {name: START + (columns[name] - START) // 100 for name in ("at", "settled")}
    assert init(columns | faster)[0].aggregates["shop"].over == ["10m", "1h", "6h"]


def test_more_keys_than_the_default_memory_holds_get_more(init, monkeypatch):
    assert init(payments())[0].aggregates_memory == aggregates.DEFAULT_MEMORY
    monkeypatch.setattr(aggregates, "DEFAULT_MEMORY", "64KiB")
    assert init(payments())[0].aggregates_memory == "1MiB"


@pytest.mark.parametrize(
    ("leak", "is_ignored"),
    [
        (lambda y, u: y, True),
        (lambda y, u: np.where(y, np.where(u < 0.5, "refunded", "disputed"), "paid"), True),
        (lambda y, u: np.where(y, u.astype(str), ""), True),
        (lambda y, u: y * (1 + u), True),
        (lambda y, u: np.where(y & (u < 0.5), "stolen", ""), False),
        (lambda y, u: np.where(u < 0.15, "open", np.where(y, "lost", "paid")), False),
        (lambda y, u: y + 0.9 * u + 0.05, False),
    ],
)
def test_a_leak_is_named_and_a_certain_one_is_ignored(init, leak, is_ignored):
    columns = payments(2000)
    config, said = init({"extra": leak(columns["fraud"], RANDOM(8).random(2000))} | columns)
    assert said.count("seems to leak") == said.count("Warning: 'extra' seems to leak") == 1
    assert "WARNING: 'extra' seems to leak" in Path("c.yaml").read_text()
    assert ("extra" in config.input.ignore) == is_ignored


def test_a_length_that_is_measured_afterwards_is_suspected(init):
    random = RANDOM(9)
    bought = random.random(8000) < 0.12
    columns = {f"x{n}": random.normal(bought * 0.5, 1) for n in range(5)}
    call = np.where(bought, 70 + random.gamma(2, 200, 8000), random.gamma(1.5, 140, 8000))
    config, said = init(columns | {"call": call, "label": bought})
    assert "'call' seems to leak the label: it alone has a ROC AUC" in said
    assert config.input.ignore == []


@pytest.mark.parametrize(
    "text",
    ["no", "null", "a: b # c", "${HOME}", "$${HOME}", 'it\'s "x"', "a\nname: b", "- [é", "1.0"],
)
def test_names_and_values_stay_text(init, evaluate, text):
    names = {"shop": text, "customer": f"{text}2", "settled": f"{text}3", "fraud": f"{text}4"}
    columns = payments(400) | {"same": [f"{text}5"] * 400}
    columns["fraud"] = np.where(columns["fraud"], f"{text}6", "")
    write_json(Path("history.jsonl"), {names.get(name, name): one for name, one in columns.items()})
    config, _ = init("history.jsonl", "--label", f"{text}4")
    assert config.input.types[text] == "category"
    assert (text,) in keys_of(config)
    assert (config.late_labels.time, config.input.label) == (f"{text}3", f"{text}4")
    assert config.model.positive_class == f"{text}6"
    assert config.name == "history"
    assert evaluate(source="history.jsonl")["events"] == 400


def test_a_connectors_decimals_and_deleted_rows_are_warned_of(init):
    amounts = [base64.b64encode((300 + 7 * n).to_bytes(2)).decode() for n in range(200)]
    deleted = ["false"] * 190 + ["true"] * 10
    _, said = init(
        {"x": range(200), "amount": amounts, "__deleted": deleted, "label": [0, 1] * 100}
    )
    assert "'amount' looks like decimals in Base64" in said
    assert "'__deleted' marks deleted rows" in said


def test_repeated_ids_are_warned_of(init):
    assert "repeat an id" in init(payments(500), "--id", "customer")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--out history.csv --force", "would overwrite the input"),
        ("--out old.yaml --labels old.yaml --force", "would overwrite the input"),
        ("--out old.yaml", "replace it with --force"),
        ("--out .", "is a folder"),
        ("--out absent/c.yaml", "absent is not one"),
        ("--out c.yaml --time shop", "--time names 'shop', whose value is not a time"),
        ("--out c.yaml --time day --label fraud", "a spreadsheet's day numbers"),
        ("--out c.yaml --time when", "no such column"),
        ("--out c.yaml --label-time settled --ignore at", "name it with --time"),
        ("--out c.yaml --label ref", "over 1,024 different values"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(levbag, arguments, cause):
    history = write_csv(
        Path("history.csv"), {"day": [46_000.5] * 1100} | payments(1100)
    ).read_bytes()
    Path("old.yaml").write_text("name: mine\n")
    status, _, said = levbag("init", "history.csv", *arguments.split())
    assert status == 2
    assert cause in said
    assert (Path("history.csv").read_bytes(), Path("old.yaml").read_text()) == (
        history,
        "name: mine\n",
    )
    assert not Path("c.yaml").exists()


@pytest.mark.parametrize("wild", [0, 2_900_000_000])
@pytest.mark.parametrize("column", ["at", "settled"])
@pytest.mark.parametrize("spell", [iso, np.asarray])
def test_a_few_wild_dates_change_no_guess_about_times(init, wild, column, spell):
    random = RANDOM(4)
    at = START + random.integers(60 * DAY, size=250)
    times = {"at": at, "settled": at + random.integers(HOUR, 3 * DAY, size=250)}
    times[column][[10, 100, 200]] = wild
    columns = {name: spell(values) for name, values in times.items()}
    config, _ = init(columns | {"x": random.random(250), "label": random.integers(2, size=250)})
    assert (config.input.time, config.late_labels.time) == ("at", "settled")
    assert config.late_labels.max_wait <= 4 * DAY


@pytest.mark.parametrize("write", [write_csv, write_json])
def test_a_file_of_ids_and_times_needs_no_flags(init, evaluate, write):
    columns = {name: np.asarray(values) for name, values in payments(1500).items()}
    is_fraud, settled = columns.pop("fraud").astype(int) == 1, columns.pop("settled")
    write(Path("events"), columns)
    write(Path("frauds"), {"ref": columns["ref"][is_fraud], "reported": settled[is_fraud]})
    config, said = init("events", "--labels", "frauds")
    assert (config.input.id, config.late_labels.time) == ("ref", "reported")
    assert (config.model.positive_class, config.late_labels.default_label) == ("1", "0")
    assert "if not, give --id" in said
    assert "if not, give --label-time" in said
    assert set(evaluate("--labels", "frauds", source="events")["recall"]) == {"0", "1"}


def test_a_column_of_dates_is_not_said_to_be_a_category(init):
    since = [f"{13 + n % 15}.0{1 + n % 9}.2023" for n in range(300)]
    config, said = init({"since": since} | payments(300))
    assert config.input.types["since"] == "time"
    assert "category" not in said


@pytest.mark.parametrize("flags", [(), ("--label", "y")])
def test_an_envelope_is_refused_with_a_cure_that_init_has(levbag, flags):
    Path("dump.jsonl").write_text('{"op": "c", "after": {"x": 1, "y": "a"}}\n' * 3)
    status, _, said = levbag("init", "dump.jsonl", "--out", "c.yaml", *flags)
    assert status == 2
    assert "input.envelope: debezium" in said
    assert "--config" not in said


@pytest.mark.parametrize(
    ("step", "has_boosted"), [(None, True), (0.01, True), (0.0002, False)], ids=str
)
def test_boosted_is_on_where_the_labels_leave_time_for_it(init, step, has_boosted):
    columns = {"x": RANDOM(0).random(ROWS), "label": RANDOM(1).integers(0, 2, ROWS)}
    if step:
        columns["at"] = np.round(1000 * (START + step * np.arange(ROWS))).astype(np.int64)
    config, _ = init(columns, *["--time", "at"] * bool(step))
    assert {"trees", "network", "neighbors"} <= set(config.model.experts)
    assert ("boosted" in config.model.experts) == has_boosted


def test_the_labels_of_one_date_are_taken_to_come_over_its_day(init):
    days = [f"2026-03-{1 + n // 3000:02}" for n in range(ROWS)]
    init({"day": days, "x": RANDOM(0).random(ROWS), "label": np.arange(ROWS) % 2}, "--time", "day")
    assert "at most one label a second" in comments()


def test_another_learner_can_be_tried_with_the_config(init, evaluate):
    init({"x": RANDOM(0).random(100), "label": np.arange(100) % 2})
    assert evaluate("--learner", "online-bagging")["learner"] == "online-bagging"
