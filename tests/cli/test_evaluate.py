import json
import subprocess
import sys

import pytest

from levbag.cli.main import main
from levbag.models.artifact import open_trained

ROWS = "x,colour,label\n" + "".join(f"{n % 10}.5,red,{'ab'[n % 10 > 4]}\n" for n in range(300))


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Run the command beside rows.csv; return its exit status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text(ROWS)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["levbag", "evaluate", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


def test_json_has_the_promised_figures(evaluate):
    status, out, _ = evaluate("SEA(50)", "--limit", "3000", "--members", "3", "--json")
    result = json.loads(out)
    assert status == 0
    assert (result["learner"], result["events"], result["rejected"]) == ("levbag", 3000, 0)
    for ratio in ("accuracy", "kappa", "kappa_majority", "kappa_temporal", "roc_auc"):
        assert 0.5 < result[ratio] < 1
    for figure in ("average_precision", "log_loss", "model_bytes", "ram_hours", "seconds"):
        assert result[figure] > 0


def test_flags_settle_a_files_form(evaluate, tmp_path):
    odd = ROWS.partition("\n")[2].replace(",", "^").replace(".", ",").replace("red", "赤")
    (tmp_path / "odd.csv").write_bytes(odd.encode("shift-jis"))
    form = ["--no-header", "--separator", "^", "--decimal", ",", "--encoding", "shift-jis"]
    status, _, err = evaluate("odd.csv", *form, "--members", "1", "--predictions", "odd.jsonl")
    (tmp_path / "clean.csv").write_text(ROWS.partition("\n")[2])  # Names set the features' order.
    evaluate("clean.csv", "--no-header", "--members", "1", "--predictions", "clean.jsonl")
    assert (status, err) == (0, "Note: the label is taken to be 'column3'; if not, give --label.\n")
    assert (tmp_path / "odd.jsonl").read_text() == (tmp_path / "clean.jsonl").read_text()


@pytest.mark.parametrize("flag", ["--separator", "--decimal", "--encoding"])
def test_a_form_that_cannot_be_is_refused(evaluate, flag):
    status, _, err = evaluate("rows.csv", flag, "base64")
    assert status == 2
    assert f"{flag} takes" in err


def test_the_format_of_the_services_topics_is_not_the_files(evaluate, tmp_path):
    (tmp_path / "avro.yaml").write_text("input: {format: avro}")
    status, out, _ = evaluate("rows.csv", "--config", "avro.yaml", "--members", "1", "--json")
    assert (status, json.loads(out)["learned"]) == (0, 300)


def test_an_undefined_figure_is_null(evaluate, tmp_path):
    (tmp_path / "three.csv").write_text("x,label\n1,a\n2,b\n3,c\n")
    assert json.loads(evaluate("three.csv", "--json")[1])["roc_auc"] is None


def test_predictions_go_to_a_file_in_order(evaluate, tmp_path):
    evaluate("rows.csv", "--predictions", "out.jsonl")
    answers = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [answer["id"] for answer in answers] == list(range(1, 301))
    assert answers[0] == {"id": 1, "prediction": None, "probabilities": {}}
    assert answers[-1]["prediction"] == "b"
    assert sum(answers[-1]["probabilities"].values()) == pytest.approx(1)


def test_flags_override_the_config(evaluate, tmp_path):
    (tmp_path / "c.yaml").write_text("model: {learner: hoeffding-tree}\ninput: {ignore: colour}\n")
    lent = evaluate("rows.csv", "--config", "c.yaml")[1].split()
    assert "hoeffding-tree" in lent
    assert lent[lent.index("features") + 1] == "1"
    for flags in (["--learner", "levbag"], ["--set", "learner=levbag"]):
        assert "levbag" in evaluate("rows.csv", "--config", "c.yaml", *flags)[1].split()


def test_bad_rows_go_to_stderr_and_the_result_stays_json(evaluate, tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS + "1,a\n")
    status, out, err = evaluate("rows.csv", "--json")
    assert (status, json.loads(out)["rejected"]) == (0, 1)
    assert "line 302: expected 3 fields, found 2" in err


def test_a_columns_name_cannot_steer_the_terminal(evaluate, tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS.replace("label", "[bold]\x1b[2J"))
    assert r"[bold]\x1b[2J (2 classes)" in evaluate("rows.csv")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "no such file"),
        (["rows.csv", "--label", "lable"], "did you mean 'label'"),
        (["rows.csv", "--set", "members"], "KEY=VALUE"),
        (["rows.csv", "--set", "membrs=3"], "members"),
        (["rows.csv", "--predictions", "./rows.csv"], "overwrite"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(evaluate, tmp_path, arguments, cause):
    status, out, err = evaluate(*arguments)
    assert (status, out) == (2, "")
    assert cause in err
    assert (tmp_path / "rows.csv").read_text() == ROWS


def test_standard_input_is_read_with_no_bar_on_a_pipe():
    command = [sys.executable, "-c", "from levbag.cli.main import main; main()", "evaluate", "-"]
    done = subprocess.run([*command, "--json"], input=ROWS, capture_output=True, text=True)
    assert json.loads(done.stdout)["events"] == 300
    assert "Evaluating" not in done.stderr


def test_a_delay_beyond_the_end_leaves_every_prediction_to_the_empty_model(evaluate):
    result = json.loads(evaluate("rows.csv", "--delay", "300", "--json")[1])
    assert (result["learned"], result["accuracy"]) == (300, 0)


def test_set_takes_yaml_and_a_misspelled_class_is_warned_of(evaluate):
    status, _, err = evaluate("rows.csv", "--members", "1", "--set", "class_weights={fraud: 50}")
    assert status == 0
    assert "No label has been 'fraud' yet" in err
    status, _, err = evaluate("rows.csv", "--set", "class_weights={fraud: 50")
    assert (status, "--set class_weights, line 1 is not valid YAML" in err) == (2, True)


def test_a_bad_setting_is_not_blamed_on_the_config_alone(evaluate, tmp_path):
    (tmp_path / "c.yaml").write_text("model: {members: 1}")
    status, _, err = evaluate("rows.csv", "--config", "c.yaml", "--set", "experts=[forest]")
    assert (status, "Mend c.yaml or the options:" in err) == (2, True)


def test_an_expert_without_room_is_warned_of(evaluate):
    small = "rows.csv", "--members", "1", "--set", "experts=all", "--set"
    status, _, err = evaluate(*small, "max_memory=1MiB")
    assert (status, err.count("gives no answer"), "The expert boosted" in err) == (0, 1, True)
    assert "gives no answer" not in evaluate(*small, "max_memory=4MiB")[2]


def test_the_model_is_saved_but_never_over_an_input(evaluate, tmp_path):
    assert evaluate("rows.csv", "--members", "1", "--save", "model.levbag")[0] == 0
    assert open_trained((tmp_path / "model.levbag").read_bytes()).restore().learned == 300
    for target in ("rows.csv", ".", "nowhere/model.levbag"):
        status, _, err = evaluate("rows.csv", "--save", target)
        assert (status, "--save" in err) == (2, True)
    assert (tmp_path / "rows.csv").read_text() == ROWS


def test_a_delay_gets_a_note_on_the_events_that_came_before_the_first_label(evaluate):
    status, out, err = evaluate("rows.csv", "--members", "1", "--delay", "100", "--json")
    note = " ".join(err.split())
    assert status == 0
    assert "Note: 101 events were predicted before the first label came" in note
    assert f"On the other 199, accuracy is {json.loads(out)['accuracy'] * 300 / 199:.2%}" in note
    assert "first label" not in evaluate("rows.csv", "--members", "1")[2]


def test_a_flag_rate_is_reported_with_its_threshold_and_saved(evaluate, tmp_path):
    options = "rows.csv", "--members", "2", "--set", "flag_rate=0.2", "--set", "positive_class=b"
    options += "--set", "flag_window=100"
    rate = json.loads(evaluate(*options, "--json", "--save", "model")[1])["flag_rate"]
    assert (rate["share"], rate["class"]) == (0.2, "b")
    assert rate["flagged"] == pytest.approx(0.2 * rate["events"], abs=4.5)
    assert open_trained((tmp_path / "model").read_bytes()).restore().threshold == rate["threshold"]
    assert f"flag rate 20%      {rate['flagged']} events flagged as b" in evaluate(*options)[1]
