import io
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from rich.console import Console

from levbag.cli.chart import ratio_chart
from levbag.cli.demo_display import AccuracyDisplay, Reading
from levbag.cli.demo_payments import payments_scenario
from levbag.cli.demo_service import LABELS_TOPIC
from levbag.cli.live_view import Dashboard, PlainLines
from levbag.cli.main import main
from levbag.errors import Failure
from levbag_core.generators import Payments
from levbag_core.learning.learner import Learner


@pytest.fixture
def demo_with(monkeypatch, capsys):
    """Run the command with some arguments; return its exit status, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["levbag", "demo", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def demo(tmp_path, demo_with):
    """The same on a file of `rows`."""

    def run(rows):
        (tmp_path / "rows").write_text(rows)
        return demo_with(str(tmp_path / "rows"))

    return run


def test_a_file_is_learned_to_its_end_past_a_dead_letter(demo):
    rows = '{"x": 1, "label": "a"}\n{"x": 9, "label": "b"}\n' * 400 + '{"x": "?!", "label": "a"}'
    status, out, _ = demo(rows)
    assert status == 0
    assert "mock broker" in out
    assert re.search(r"no\s+guarantees", out)
    assert "Learned 800 events" in out
    assert "Dead letters: 1." in out


def test_more_than_the_broker_keeps_gets_through(demo):
    status, out, _ = demo("x,note,label\n" + f"1,{os.urandom(40_000).hex()},a\n" * 100)
    assert (status, "Learned 100 events" in out) == (0, True)


def test_learning_nothing_is_a_failure(demo):
    status, _, err = demo("x,label\n1,\n2,\n")
    assert status == 1
    assert "learned nothing" in err


def test_a_failure_of_the_service_is_the_demos(demo, monkeypatch):
    def fail(*_):
        raise Failure("the disk is full")

    monkeypatch.setattr(Learner, "run", fail)
    status, _, err = demo("x,label\n1,a\n2,b\n")
    assert status == 1
    assert "the disk is full" in err


def test_ctrl_c_ends_with_a_summary_and_leaves_no_files(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", "from levbag.cli.main import main; main()", "demo"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        # A job in the background of a shell would inherit a SIGINT that is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        line = next(line for line in process.stdout if re.search(r"accuracy +\d", line))
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in err) == (0, False)
    assert "\x1b" not in line + out
    assert "replica" not in err
    assert "Learned" in out
    assert list(tmp_path.iterdir()) == []


def test_plain_lines_show_a_dip_and_a_drift_that_fall_between_them(capsys):
    lines = PlainLines(AccuracyDisplay(1000))
    readings = [(1, None, 0), (2, 0.9, 0), (2.3, 0.6, 0), (2.6, 0.7, 2), (3, 0.8, 2), (4, 0.85, 2)]
    for seconds, accuracy, drifts in readings:
        lines.show(Reading(seconds, 100, 100, 0, accuracy, None, drifts, 1000))
    _, before, during, after = capsys.readouterr().out.splitlines()
    assert "80.00% (lowest 60.00%)" in during
    assert during.endswith("<- drift found, a tree is reset")
    assert "85.00% (lowest 85.00%)" in after
    assert "<-" not in before + after


def test_the_payments_demo_learns_every_late_label_and_finds_fraud(demo_with):
    status, out, _ = demo_with("PAYMENTS(12)")
    label_times = np.concatenate([day.label_times for day in Payments(12, seed=1).batches()])
    unknown = np.isnat(label_times)
    assert status == 0
    assert f"Learned {(~unknown).sum():,} events" in out
    assert f"up to 2020-01-12. Still waiting for a label: {unknown.sum():,}." in out
    assert float(re.search(r"labels: average precision ([\d.]+)%", out)[1]) > 50
    assert re.search(r"Top features: .*(customer|terminal|pair)\.", out)


def test_the_payments_demo_sends_each_label_at_its_own_time():
    days = list(Payments(3, seed=1).batches())
    times = np.concatenate([day.times for day in days])
    label_times = np.concatenate([day.label_times for day in days])
    sent = []
    for topic, record in payments_scenario("PAYMENTS(3)", Payments(3, seed=1)).records:
        fields = json.loads(record.value)
        assert ("label" in fields, "label_time" in fields) == (topic == LABELS_TOPIC, False)
        sent.append((label_times if topic == LABELS_TOPIC else times)[fields["id"] - 1])
    assert sent == sorted([*times, *label_times[~np.isnat(label_times)]])


def test_the_payments_demo_refuses_flags_for_columns(demo_with):
    status, _, err = demo_with("PAYMENTS", "--ignore", "amount")
    assert (status, "only --seconds" in err) == (2, True)


def test_the_chart_shows_a_fall_and_marks_the_drift():
    chart = ratio_chart([1.0, 1.0, 1.0, 1.0, 0.4, 0.4], marked=[4], width=4, height=3)
    assert chart.plain.splitlines() == [
        "100% ┤⠉⠉⡇ ",
        "     │  ⡇ ",
        " 40% ┤  ⣇ ",
        "     └──▲─",
    ]


@pytest.mark.parametrize(("width", "height"), [(80, 24), (200, 60), (40, 20)])
def test_the_live_view_fits_the_terminal_and_keeps_a_title_as_text(width, height):
    dashboard = Dashboard("[red]\x1b.csv", AccuracyDisplay(window=1000))
    for tick in range(500):
        dashboard.add(Reading(tick / 10, tick * 400, tick * 400, 0, 0.875, 0.75, tick // 40, 2**21))
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(dashboard.render(width, height))
    screen = console.file.getvalue()
    assert r"[red]\x1b.csv" in screen
    assert len(screen.splitlines()) < height
    assert all(figure in screen for figure in ("4,000", "▲"))


@pytest.mark.parametrize(("width", "height"), [(80, 24), (200, 60)])
def test_the_live_view_of_payments_shows_the_date_and_marks_a_change_of_fraud(width, height):
    scenario = payments_scenario("PAYMENTS", Payments(62, seed=1))
    events = sum(topic != LABELS_TOPIC for topic, _ in scenario.records)
    dashboard = Dashboard(scenario.name, scenario.display)
    fraud = {"precision": {"fraud": 0.75}, "recall": {"fraud": 0.5}, "top_features": ["amount"]}
    for answered in (1, events // 2, events):
        dashboard.add(Reading(1.0, answered, 9, 0, 0.99, 0.5, 0, 2**21, 1234, 0.625, **fraud))
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(dashboard.render(width, height))
    screen = console.file.getvalue()
    assert len(screen.splitlines()) < height
    assert re.search(r"2020-03-02 +62.50% +75.00% +50.00% +9 +1,234", screen)
    assert all(text in screen for text in ("└─▲─", "small test payments", "features: amount"))
