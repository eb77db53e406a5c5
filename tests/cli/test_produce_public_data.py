"""Each public data set runs through `evaluate`, and `produce` and `run` predict the same.

WHOLE_FILES=1 lifts the limit on rows, which takes many minutes.
"""

import json
import os
import sys
from contextlib import closing
from functools import partial

import pytest
import yaml

from levbag.cli.main import main
from tests.support.forked import ForkedService
from tests.support.topics import committed_reader, unique_name

WHOLE_FILES = bool(os.environ.get("WHOLE_FILES"))
LIMIT = [] if WHOLE_FILES else ["--limit", "3000"]
SECONDS = 3600 if WHOLE_FILES else 120

# The flags, the config's sections, and the events in the whole file.
CLASSIFICATION = {
    "adult.data.gz": ([], {}, 32_561),
    "airlines-late-labels.arff.gz": (
        ["--id", "instanceId", "--label", "ValueToPredict"],
        {"late_labels": {"inline": True}},
        7541,
    ),
    "atlas-higgs-10k.csv.gz": (
        ["--id", "EventId", "--weight", "Weight"],
        {"input": {"missing": [-999]}},
        10_000,
    ),
    "bank-additional-full.csv.gz": (["--ignore", "duration"], {}, 41_188),
    "covertype.arff.gz": ([], {}, 581_012),
    "electricity.arff.gz": ([], {}, 45_312),
    "mammography.csv.gz": ([], {}, 11_183),
    "poker.arff.gz": ([], {}, 829_201),
    "telco-churn.csv": (["--id", "customerID"], {}, 7043),
    "arff/quoted_nominal.arff": ([], {}, 6),
    "arff/quoted_nominal_spaces.arff": ([], {}, 6),
    "arff/sparse-australian.arff.gz": (["--label", "Y"], {}, 85),
    "arff/titanic.arff.gz": (["--label", "survived"], {}, 1309),
}
OTHERS = {
    "arff/missing.arff": "'yap', is declared as a number or a date",
    "arff/nodata.arff": "a header and nothing below it",
    "arff/test7.arff": "is declared as a number or a date",
    "arff/test9.arff": "has the type 'RELATIONAL'",
}


@pytest.fixture
def levbag(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["levbag", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.mark.timeout(SECONDS + 180)
@pytest.mark.parametrize("name", CLASSIFICATION)
def test_the_service_predicts_as_evaluate_does(levbag, bootstrap, data_dir, tmp_path, name):
    flags, sections, events = CLASSIFICATION[name]
    model = unique_name()
    config = {
        "name": model,
        "kafka": {"bootstrap.servers": bootstrap},
        "topics": {"events": [model]},
        "model": {"members": 2},
        **sections,
    }
    (tmp_path / "lent.yaml").write_text(yaml.safe_dump(config))
    source = [data_dir / name, *flags, *LIMIT, "--config", tmp_path / "lent.yaml"]

    status, printed, err = levbag("produce", *source)
    assert status == 0, err
    service = ForkedService(config | yaml.safe_load(printed), tmp_path / "service").start()
    try:
        offline = tmp_path / "offline.jsonl"
        status, out, err = levbag("evaluate", *source, "--json", "--predictions", offline)
        assert status == 0, err
        summary = json.loads(out)
        assert summary["rejected"] == 0
        assert summary["events"] == events or (LIMIT and summary["events"] >= 1500)

        served = partial(service.wait_leading().metric, "levbag_predictions_total")
        service.wait_until(lambda: served() == summary["events"], SECONDS)
    finally:
        service.kill()
    with offline.open() as lines, closing(predictions(bootstrap, model)) as answers:
        for expected, answer in zip(map(json.loads, lines), answers, strict=True):
            assert {key: answer[key] for key in expected} == expected


def predictions(bootstrap, model):
    """One at a time, as a whole file's are too many to hold."""
    with committed_reader(bootstrap, f"{model}-predictions") as consumer:
        while not (message := consumer.poll(60)).error():
            yield json.loads(message.value())


@pytest.mark.parametrize("name", OTHERS)
def test_a_file_with_no_classes_is_refused_with_the_cause(levbag, data_dir, name):
    status, out, err = levbag("evaluate", data_dir / name)
    assert (status, out) == (2, "")
    assert OTHERS[name] in err
