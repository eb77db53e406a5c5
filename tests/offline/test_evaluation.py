import json
import random

import pytest

from levbag.errors import BadUsage
from levbag.offline.evaluation import Evaluation
from levbag.offline.source import open_source
from levbag_core.settings import Settings
from tests.support.pipeline import LocalPipeline, served_by

SETTINGS = Settings(members=3)


def rows(count):
    draw = random.Random(1)
    for _ in range(count):
        size, colour = round(draw.random(), 4), draw.choice(["red", "blue"])
        yield size, colour, "yes" if (size > 0.5) == (colour == "red") else "no"


def evaluate(path, content):
    path.write_text(content)
    with open_source(str(path)) as source:
        evaluation = Evaluation(source, SETTINGS)
        return served_by(evaluation), evaluation.summary(), source


def as_csv(count):
    return "size,colour,label\n" + "".join(f"{s},{c},{y}\n" for s, c, y in rows(count))


def test_the_same_rows_give_the_same_predictions_in_every_format(tmp_path):
    arff = "@relation r\n@attribute size real\n@attribute colour {blue,red}\n"
    arff += "@attribute class {no,yes}\n@data\n" + as_csv(1500).split("\n", 1)[1]
    lines = "\n".join(json.dumps({"colour": c, "size": s, "label": y}) for s, c, y in rows(1500))
    expected, _, _ = evaluate(tmp_path / "rows.csv", as_csv(1500))
    assert evaluate(tmp_path / "rows.arff", arff)[0] == expected
    assert evaluate(tmp_path / "rows.jsonl", lines)[0] == expected


def test_predictions_are_those_of_a_learner_fed_the_records_one_by_one(tmp_path):
    served, _, _ = evaluate(tmp_path / "rows.csv", as_csv(1100))
    with open_source(str(tmp_path / "rows.csv")) as source:
        pipeline = LocalPipeline({"members": 3}, **source.input.model_dump(exclude_defaults=True))
        for record, (id, expected) in zip(source.records(), served, strict=True):
            assert pipeline.send(record.value, key=record.key) == [expected]
            assert list(pipeline.results[0].served.ids) == [id]


def test_accuracy_is_that_of_the_served_predictions(tmp_path):
    served, summary, _ = evaluate(tmp_path / "rows.csv", as_csv(2000))
    predicted = [answer.prediction for _, answer in served]
    correct = sum(one == label for one, (*_, label) in zip(predicted, rows(2000), strict=True))
    assert predicted[0] is None
    assert summary["accuracy"] == pytest.approx(correct / 2000)
    assert summary["accuracy"] > 0.7


def test_what_the_service_would_refuse_is_rejected_with_its_line(tmp_path):
    content = '{"x": 1, "label": "a"}\n{"x": "abc", "label": "b"}\n{"x": 2}\n'
    _, summary, source = evaluate(tmp_path / "rows.jsonl", content)
    assert (summary["events"], summary["learned"], summary["rejected"]) == (2, 1, 1)
    assert next(source.rejections.describe()).startswith("line 2: field 'x' is a number")


@pytest.mark.parametrize(
    ("content", "cause"),
    [("x,label\n1,\n2,?\n", "no row has a label"), ('{"x": 1, "label": []}', "no valid row")],
)
def test_learning_nothing_is_an_error(tmp_path, content, cause):
    with pytest.raises(BadUsage, match=cause):
        evaluate(tmp_path / "rows", content)
