import pytest

from levbag.config.input import InputConfig
from levbag.errors import BadUsage
from levbag.offline.evaluation import Evaluation
from levbag.offline.source import open_source
from levbag.offline.writing import write_stream
from levbag_core.generators import open_stream
from levbag_core.settings import Settings

STREAM = "JOIN(SEA(50),LED(50),300,200)"


@pytest.mark.parametrize("name", ["rows.csv", "rows.arff", "rows.jsonl", "ROWS.CSV.GZ"])
def test_a_written_stream_gives_the_generators_predictions(tmp_path, served, name):
    def answers(source, config=None):
        with open_source(source, config, limit=600) as rows:
            return served(Evaluation(rows, Settings(members=3)))

    stream = open_stream(STREAM)
    write_stream(stream, 600, tmp_path / name)
    # CSV can't say that 0 and 1 are categories.
    bits = {name: "category" for name, categorical in stream.features.items() if categorical}
    config = InputConfig(types=bits if "csv" in name.lower() else {})
    assert answers(str(tmp_path / name), config) == answers(STREAM)


def test_an_unknown_ending_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(BadUsage, match=r"\.csv, \.arff, \.jsonl"):
        write_stream(open_stream(STREAM), 1, tmp_path / "rows.xlsx")
    assert list(tmp_path.iterdir()) == []
