import json
import math
import signal
import sys
from dataclasses import replace

import pytest
import yaml

from levbag.cli import tune_output
from levbag.offline.tuning.space import nearest_point, search_space
from levbag_core.presets import PRESETS
from levbag_core.settings import Settings

# Naive Bayes can't learn an exclusive or, so a tree that splits sooner than usual does better.
POINTS = [(n * 0.6180339 % 1, n * 0.4142135 % 1) for n in range(1200)]
LABELS = [["no", "${yes}"][(x > 0.3) != (y > 0.4)] for x, y in POINTS]
TREE = ["rows.csv", "--learner", "hoeffding-tree"]
TIMED = {"seconds", "ram_hours"}


def write(path, labels):
    lines = (f"{x},{y},{label}\n" for (x, y), label in zip(POINTS, labels, strict=True))
    path.write_text("x,y,label\n" + "".join(lines))


@pytest.fixture(autouse=True)
def rows(tmp_path):
    write(tmp_path / "rows.csv", LABELS)


def test_the_printed_config_pastes_and_gives_the_reported_figures(levbag, tmp_path):
    flags = ["--delay", 9, "--set", "max_depth=7", "--set", "positive_class=${yes}"]
    search = ["tune", *TREE, *flags, "--trials", 8, "--fraction", 0.25, "--metric", "log_loss"]
    status, printed, _ = levbag(*search)
    found = json.loads(levbag(*search, "--json")[1])
    assert (status, found["rows"], found["interrupted"]) == (0, {"first": 300, "rest": 900}, False)
    assert (found["model"]["max_depth"], "max_depth" in found["searched"]) == (7, False)
    best = min(trial["value"] for trial in found["trials"])
    assert found["tuned"]["first"]["log_loss"] == best < found["untuned"]["first"]["log_loss"]

    (tmp_path / "tuned.yaml").write_text(printed)
    pasted = ["rows.csv", "--config", "tuned.yaml", "--delay", 9]
    for name, arguments in (("tuned", pasted), ("untuned", [*TREE, *flags])):
        run = ["evaluate", *arguments, "--json"]
        whole = json.loads(levbag(*run, "--predictions", "served.jsonl")[1])
        assert all(found[name]["all"][key] == whole[key] for key in whole.keys() - TIMED)
        assert found[name]["first"].items() <= json.loads(levbag(*run, "--limit", 300)[1]).items()
        served = map(json.loads, (tmp_path / "served.jsonl").read_text().splitlines())
        pairs = list(zip(served, LABELS, strict=True))[300:]
        losses = [-math.log(max(row["probabilities"][label], 1e-4)) for row, label in pairs]
        assert found[name]["rest"]["log_loss"] == pytest.approx(sum(losses) / 900)
        assert f"{sum(losses) / 900:.4f}" in printed


def test_the_search_finds_a_real_gain_and_never_sees_the_rest(levbag, tmp_path):
    search = ["tune", *TREE, "--trials", 8, "--json"]
    found = json.loads(levbag(*search)[1])
    assert found["tuned"]["rest"]["accuracy"] > found["untuned"]["rest"]["accuracy"] + 0.05
    assert found["stretches"]["ahead"] > 8
    write(tmp_path / "rows.csv", LABELS[:600] + LABELS[:599:-1])
    again = json.loads(levbag(*search)[1])
    assert (again["trials"], again["model"]) == (found["trials"], found["model"])
    assert again["tuned"]["rest"] != found["tuned"]["rest"]
    assert json.loads(levbag(*search, "--seed", 2)[1])["trials"] != found["trials"]


def test_settings_that_no_trial_beats_are_kept(levbag, tmp_path):
    write(tmp_path / "rows.csv", ["same"] * len(POINTS))
    status, out, _ = levbag("tune", *TREE, "--trials", 2)
    assert (status, yaml.safe_load(out)) == (0, {"model": {"learner": "hoeffding-tree"}})
    assert "No trial beat the untuned settings" in out


def test_a_booster_s_own_settings_are_searched_and_paste_too(levbag, tmp_path):
    booster = ["rows.csv", "--learner", "regularized-boosting", "--members", 2]
    found = json.loads(levbag("tune", *booster, "--trials", 6, "--json")[1])
    assert {"learning_rate", "l2_penalty"} <= found["model"].keys()
    (tmp_path / "tuned.yaml").write_text(json.dumps({"model": found["model"]}))
    pasted = json.loads(levbag("evaluate", "rows.csv", "--config", "tuned.yaml", "--json")[1])
    assert pasted["log_loss"] == found["tuned"]["all"]["log_loss"]


def test_the_printed_config_keeps_the_experts(levbag, tmp_path):
    search = ["tune", "rows.csv", "--members", 2, "--set", "experts=all", "--trials", 2]
    (tmp_path / "tuned.yaml").write_text(levbag(*search)[1])
    tuned = json.loads(levbag(*search, "--json")[1])["tuned"]["all"]
    pasted = json.loads(levbag("evaluate", "rows.csv", "--config", "tuned.yaml", "--json")[1])
    assert list(pasted["experts"]) == ["trees", "network", "neighbors", "boosted"]
    assert all(tuned[key] == pasted[key] for key in pasted.keys() - TIMED)


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_gives_the_best_so_far(levbag, monkeypatch, presses):
    def press_after_the_third(search, *_):
        for _ in range(presses * (len(search.attempts) == 3)):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(tune_output, "say_trial", press_after_the_third)
    before = signal.getsignal(signal.SIGINT)
    status, out, _ = levbag("tune", *TREE, "--trials", 1000, "--json")
    found = json.loads(out)
    assert (status, found["interrupted"], len(found["trials"])) == (0, True, 3)
    assert found["tuned"]["first"]["accuracy"] == max(trial["value"] for trial in found["trials"])
    assert (found["tuned"]["rest"] is None) == (presses == 2)
    assert signal.getsignal(signal.SIGINT) is before


@pytest.mark.parametrize("learner", PRESETS)
def test_a_learner_takes_every_value_of_its_space(learner):
    settings = Settings(learner=learner)
    space = search_space(settings, fixed=())
    start = nearest_point(space, settings)
    assert nearest_point(space, replace(settings, **start)) == start
    for name, values in space.items():
        for value in getattr(values, "choices", None) or (values.low, values.high):
            assert getattr(replace(settings, **{name: value}), name) == value


def test_what_a_learner_ignores_is_not_searched():
    def searched(learner):
        experts = ["trees"] if learner == "levbag" else None
        return search_space(Settings(learner=learner, experts=experts), ()).keys()

    assert searched("levbag") - search_space(Settings(experts="all"), ()).keys() == {"calibrate"}
    assert searched("levbag") - searched("hoeffding-tree") == {"poisson_mean", "drift_confidence"}
    assert searched("levbag") - searched("online-bagging") == {"drift_confidence"}
    assert searched("adaboost") - searched("levbag") == {"learning_rate"}
    assert searched("regularized-boosting") - searched("adaboost") == {"l2_penalty", "loss"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rows.csv", "--metric", "f1"], "--metric takes one of accuracy"),
        (["rows.csv", "--fraction", "nan"], "between 0 and 1"),
        (["rows.csv", "--set", "experts=network"], "add trees to model.experts"),
        (["rows.csv", "--limit", 1], "without a row"),
        (["LED(50)", "--limit", 100, "--metric", "roc_auc"], "roc_auc is undefined"),
    ],
)
def test_a_mistake_is_reported_before_the_search(levbag, arguments, message):
    status, out, err = levbag("tune", *arguments)
    assert (status, out, message in err, "Trial" in err) == (2, "", True, False)


def test_the_extra_is_named_when_it_is_absent(levbag, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    status, _, err = levbag("tune", "rows.csv")
    assert (status, 'pip install ".[analysis]"' in err) == (2, True)
