"""A file's format makes no difference to the predictions."""

import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from levbag.offline.evaluation import Evaluation
from levbag.offline.source import open_source
from levbag_core.settings import Settings


def examples(count, width):
    draw = random.Random(1)
    for _ in range(count):
        numbers = {f"x{n}": draw.random() for n in range(width)}
        city = draw.choice(["Oslo", "Zürich", "Lima"])
        label = "ab"[(numbers["x0"] > 0.5) != (city == "Lima")]
        features = {**numbers, "city": city}
        yield {k: None if draw.random() < 0.05 else v for k, v in features.items()} | {"y": label}


def save_in_each_format(rows, folder):
    def body(missing):
        cells = ([missing if value is None else str(value) for value in r.values()] for r in rows)
        return "".join(",".join(row) + "\n" for row in cells)

    types = dict.fromkeys(rows[0], "numeric") | {"city": "{Lima,Oslo,Zürich}", "y": "{b,a}"}
    attributes = "".join(f"@attribute {name} {kind}\n" for name, kind in types.items())
    texts = {
        "csv": ",".join(rows[0]) + "\n" + body(""),
        "arff": f"@relation r\n{attributes}@data\n{body('?')}",
        "jsonl": "".join(json.dumps(row) + "\n" for row in rows),
        "json": json.dumps(rows),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    pq.write_table(pa.Table.from_pylist(rows), folder / "parquet", row_group_size=700)


@pytest.mark.parametrize(("count", "width", "accuracy"), [(3000, 3, 0.7), (40, 2000, 0)])
def test_the_same_rows_give_the_same_predictions(tmp_path, served, count, width, accuracy):
    save_in_each_format(list(examples(count, width)), tmp_path)
    answers = {}
    for path in tmp_path.iterdir():
        with open_source(str(path)) as source:
            evaluation = Evaluation(source, Settings(members=3))
            answers[path.name] = served(evaluation)
        summary = evaluation.summary()
        assert (summary["learned"], len(evaluation.learner.feature_types)) == (count, width + 1)
        assert summary["accuracy"] > accuracy
    same = {name for name in answers if answers[name] == answers["csv"]}
    assert same == {"csv", "arff", "jsonl", "json", "parquet"}
