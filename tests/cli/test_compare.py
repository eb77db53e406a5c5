import json
import statistics
import sys

import pytest

from levbag.offline import opening

ROWS = "x,colour,label\n" + "".join(f"{n % 10}.5,c{n % 7},{'ab'[n % 10 > 4]}\n" for n in range(300))
TIMED = {"seconds", "ram_hours"}


@pytest.fixture(autouse=True)
def rows(tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS + "1,2,3,4\n")


def test_every_run_has_the_figures_of_evaluate_and_drawing_changes_none(levbag, tmp_path):
    (tmp_path / "$\\x$ 赤.csv").write_text(ROWS + "1,2,3,4\n")
    sources = ["$\\x$ 赤.csv", "JOIN(rows.csv,SEA(50),200,50)"]
    flags = [
        "--members",
        "3",
        "--delay",
        "7",
        "--limit",
        "600",
        "--set",
        "grace_period=20",
        "--json",
    ]
    choices = ["--learner", "levbag,hoeffding-tree", "--seed", "4", "--seeds", "2"]
    status, out, _ = levbag("compare", *sources, *flags, *choices, "--plots", "plots")
    results = json.loads(out)["results"]
    assert (status, len(results)) == (0, 4)
    for result in results:
        assert [run["seed"] for run in result["runs"]] == [4, 5]
        for run in result["runs"]:
            own = ["--learner", result["learner"], "--seed", str(run["seed"])]
            alone = json.loads(levbag("evaluate", result["source"], *flags, *own)[1])
            assert {key: run[key] for key in alone.keys() - TIMED} == {
                key: alone[key] for key in alone.keys() - TIMED
            }
        losses = [run["log_loss"] for run in result["runs"]]
        assert result["mean"]["log_loss"] == pytest.approx(statistics.mean(losses))
        assert result["deviation"]["log_loss"] == pytest.approx(statistics.stdev(losses))
    pictures = sorted((tmp_path / "plots").iterdir())
    assert [path.name for path in pictures[:3]] == [
        f"1-x-csv.{name}.png" for name in ("kappa-error", "learning-curve", "time-and-memory")
    ]
    assert [path.read_bytes()[:4] for path in pictures] == [b"\x89PNG"] * 6


def test_a_file_is_read_and_reported_on_once(levbag, monkeypatch):
    opened, open_file = [], opening.open_file
    monkeypatch.setattr(opening, "open_file", lambda name: opened.append(name) or open_file(name))
    status, out, err = levbag("compare", "rows.csv", "--members", "2", "--seeds", "2")
    assert (status, opened, err.count("Rejected 1 of 301 rows")) == (0, ["rows.csv"], 1)
    assert out.count("+/- ") == 5
    assert "Too few sources for the Nemenyi test" in out


@pytest.mark.parametrize(("metric", "best"), [("accuracy", max), ("log_loss", min)])
def test_learners_are_ranked_by_the_metric_in_its_own_direction(levbag, metric, best):
    flags = ["--limit", "500", "--members", "3", "--metric", metric, "--json"]
    summary = json.loads(levbag("compare", "RBF(0,0)", *flags)[1])
    winner = best(summary["results"], key=lambda result: result["mean"][metric])["learner"]
    assert summary["average_ranks"][winner] == min(summary["average_ranks"].values()) < 2.5


def test_enough_sources_get_a_verdict_without_those_where_the_metric_is_undefined(levbag):
    sources = [*(f"HYP({moving},0.01)" for moving in range(6)), "LED(50)"]
    flags = ["--limit", "200", "--members", "2", "--learner", "levbag,hoeffding-tree"]
    status, out, _ = levbag("compare", *sources, *flags, "--metric", "roc_auc")
    assert status == 0
    assert "as roc_auc is undefined: 1." in out
    assert "on 6 sources: average ranks must differ by over 0.80." in out


@pytest.mark.parametrize("command", [["compare"], ["tune", "--trials", 1]])
def test_a_column_that_is_taken_for_the_label_is_named(levbag, tmp_path, command):
    (tmp_path / "rows.csv").write_text(ROWS.replace("label", "last"))
    assert "label is taken to be 'last'" in levbag(*command, "rows.csv", "--members", 1)[2]


def test_a_setting_goes_to_the_learners_that_have_a_use_for_it(levbag):
    flags = ["rows.csv", "--members", 3, "--json"]
    both = ["--learner", "levbag,adaboost", "--set", "learning_rate=1"]
    results = json.loads(levbag("compare", *flags, *both)[1])["results"]
    for result, own in zip(results, [[], ["--learner", "adaboost", *both[2:]]], strict=True):
        alone = json.loads(levbag("evaluate", *flags, *own)[1])
        assert result["mean"]["log_loss"] == alone["log_loss"]


def test_the_experts_are_levbags_alone_and_without_trees_it_has_no_pairs_to_plot(levbag, tmp_path):
    choices = ["--learner", "levbag,hoeffding-tree", "--set", "experts=[network, neighbors]"]
    status, out, _ = levbag("compare", "rows.csv", *choices, "--plots", "plots", "--json")
    experts = {one["learner"]: [*one["runs"][0]["experts"]] for one in json.loads(out)["results"]}
    assert (status, experts) == (
        0,
        {"levbag": ["network", "neighbors"], "hoeffding-tree": ["trees"]},
    )
    drawn = {path.name.split(".")[-2] for path in (tmp_path / "plots").iterdir()}
    assert drawn == {"learning-curve", "time-and-memory"}


def test_only_the_plots_need_the_extra(levbag, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert levbag("compare", "rows.csv", "--members", "1")[0] == 0
    status, _, err = levbag("compare", "rows.csv", "--plots", "plots")
    assert (status, 'pip install ".[analysis]"' in err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["SEA(50)", "absent.csv"], "absent.csv"),
        (["rows.csv", "--learner", "levbog"], "did you mean 'levbag'"),
        (["rows.csv", "--learner", "levbag", "--set", "loss=squared"], "has no use for it"),
        (["rows.csv", "--metric", "f1"], "--metric takes one of accuracy"),
        (["rows.csv", "--plots", "rows.csv"], "Cannot write plots"),
        (["JOIN(-,rows.csv,1,1)", "--seeds", "2"], "only once"),
    ],
)
def test_a_mistake_is_reported_before_any_run(levbag, arguments, message):
    status, out, err = levbag("compare", *arguments)
    assert (status, out, message in err) == (2, "", True)


def test_generate_says_that_it_takes_no_file(levbag):
    status, _, err = levbag("generate", "JOIN(rows.csv,SEA(50),1,1)", "--out", "joined.csv")
    assert (status, "'rows.csv' is neither" in err) == (2, True)


def test_predictions_never_overwrite_a_part_of_a_join(levbag, tmp_path):
    status, _, _ = levbag("evaluate", "JOIN(SEA(50),rows.csv,1,1)", "--predictions", "rows.csv")
    assert (status, (tmp_path / "rows.csv").read_text().startswith(ROWS)) == (2, True)
