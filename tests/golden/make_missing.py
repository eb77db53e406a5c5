"""Makes a golden model with missing values: `python -m tests.golden.make_missing NAME`.

The set of a released version is never made again.
"""

import json
import random
from pathlib import Path

from levbag_core import Classifier
from tests.golden.make_aggregates import new_set

SETS = Path(__file__).parent / "missing"
LEARNED = 600


def example(n):
    """A number and a category are missing mostly in one class. `late` goes missing at random."""
    draw, label = random.Random(n), ["good", "bad"][n % 2]
    row = {"x": draw.random(), "income": draw.random(), "device": draw.choice("abc"), "late": n % 5}
    chance = 0.8 if label == "bad" else 0.1
    absent = {"income": chance, "device": chance, "late": 0.2}
    return {key: value for key, value in row.items() if draw.random() >= absent.get(key, 0)}, label


def continued(classifier):
    """The probability of `bad` for each further example, given before that example is learned."""
    found = []
    for row, label in map(example, range(LEARNED, LEARNED + 100)):
        found.append(classifier.predict_proba_one(row)["bad"])
        classifier.learn_one(row, label)
    return found


def make(folder):
    classifier = Classifier(members=2, experts=["trees"], max_memory="1MiB")
    for row, label in map(example, range(LEARNED)):
        classifier.learn_one(row, label)
    folder.mkdir(parents=True, exist_ok=True)
    classifier.save(folder / "classifier.levbag")
    (folder / "recorded.json").write_text(json.dumps(continued(classifier)) + "\n")


if __name__ == "__main__":
    make(new_set(SETS, __doc__))
