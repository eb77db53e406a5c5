"""A rolling upgrade from the release, on a real broker and under traffic: `make test-upgrade`."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from tests.upgrade.deployment import CHALLENGER, CHAMPION, DECISION, Deployment
from tests.upgrade.public_names import listed
from tests.upgrade.release import Release
from tests.upgrade.traffic import Traffic

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]


class Outcome(NamedTuple):
    """What was sent during an upgrade, and what came out."""

    traffic: Traffic
    predictions: list[dict]
    dead_letters: list[dict]
    after_promotion: list[str]  # the ids of the events that the promoted challenger answered
    accuracy: float  # in /status, just before the promotion


@pytest.fixture(scope="module")
def release(request):
    """The broker starts, and today's learners are compiled, while the release is installed."""
    release = Release()
    compile_todays = [sys.executable, "-m", "levbag", "evaluate", "SEA(50)", "--limit", "10"]
    with ThreadPoolExecutor() as threads:
        installed = threads.submit(release.install)
        compiled = threads.submit(subprocess.run, compile_todays, check=True)
        request.getfixturevalue("bootstrap")
    installed.result(), compiled.result()
    return release


@pytest.fixture(scope="module")
def outcome(release, bootstrap, tmp_path_factory):
    with Deployment(bootstrap, tmp_path_factory.mktemp("upgrade"), release) as deployment:
        traffic, (first, second) = deployment.traffic, deployment.replicas
        waiting, learned, unlabeled = (traffic.send_events(count) for count in (200, 1000, 2000))
        traffic.send("labels", {"id": "slow", "label": "fraud"})
        deployment.settle(first.start().wait_leading())
        traffic.send_labels(learned)
        traffic.label_later(unlabeled)

        replace_each_process(deployment)

        # Before the upgrade, the release had settled an id, and made events and a label wait.
        before = deployment.settle(second)
        traffic.send("labels", {"id": learned[0], "label": "second thoughts"})
        traffic.send_labels(waiting)
        after = deployment.settle(second)
        assert after["pairs"] == before["pairs"] + len(waiting), "the challenger's answers are lost"
        traffic.labels[traffic.send_event("slow")] = "fraud"
        deployment.settle(second)
        traffic.send_events(50)
        accuracy = deployment.settle(second)["accuracy"]

        # Only a promotion shows a challenger's answers.
        assert deployment.scorer.stop() == 0
        second.command("promote", "small")
        after_promotion = traffic.send_events(200)
        deployment.settle(second)
        assert (first.stop(), second.stop()) == (0, 0)
        published = map(deployment.published, ("predictions", "dead-letter"))
        return Outcome(traffic, *published, after_promotion, accuracy)


def replace_each_process(deployment):
    """On the way, each version leads a standby and a scorer of the other."""
    (first, second), scorer = deployment.replicas, deployment.scorer

    def restart(process, upgrade, successor=None):
        assert process.stop() == 0
        if successor:
            successor.wait_leading()
        if upgrade:
            process.release = None
        process.start()

    with deployment.step(leader=first):  # All run the release.
        second.start(), scorer.start()
    with deployment.step(leader=first):  # A new standby follows an old leader.
        restart(second, upgrade=True)
    with deployment.step(leader=second):  # An old standby and an old scorer follow a new leader.
        restart(first, upgrade=False, successor=second)
    assert deployment.replayed_by_the_release() == deployment.settle(second)
    with deployment.step(leader=first):  # An old leader goes on from a new one, with a new scorer.
        restart(second, upgrade=True, successor=first)
        restart(scorer, upgrade=True)
    with deployment.step(leader=second):  # All run today's code.
        restart(first, upgrade=True, successor=second)


def assert_as_if_never_interrupted(release, outcome, model, keys, folder):
    """Holds these events' predictions to those of the release's learner, given each label once."""
    traffic, published = outcome.traffic, {one["id"]: one for one in outcome.predictions}
    events = {
        key: {"features": features, "after": published[key]["model"]["learned"]}
        for key, features in traffic.events.items()
    }
    job = {
        "model": model,
        "labels": [events[key] | {"label": label} for key, label in traffic.labels.items()],
        "questions": {key: events[key] for key in keys},
    }
    (folder / "job.json").write_text(json.dumps(job))
    expected = json.loads(release.run_script("reference.py", folder / "job.json"))

    assert {prediction for prediction, _ in expected.values()} >= {"ok", "fraud"}
    for key in keys:
        prediction, probabilities = expected[key]
        assert published[key]["probabilities"] == pytest.approx(probabilities, abs=1e-9), key
        assert published[key]["prediction"] == prediction, key


def test_the_old_processes_run_the_installed_release(release):
    where = "import levbag, levbag_core; print(levbag.__file__, levbag_core.__file__, sep='\\n')"
    files = release.run(release.python, "-c", where).splitlines()

    assert [file.startswith(str(release.folder / "lib")) for file in files] == [True, True]


def test_the_list_has_every_public_name_of_the_release(release):
    chart = release.source / "helm" / "levbag"
    released = set(release.run_script("public_names.py", chart).splitlines())

    kinds = {name.split()[0] for name in released}
    assert kinds == {"command", "flag", "config", "metric", "route", "chart"}
    assert sorted(released - listed()) == []


def test_every_event_has_one_prediction(outcome):
    assert sorted(one["id"] for one in outcome.predictions) == sorted(outcome.traffic.events)
    assert outcome.dead_letters == []


def test_only_the_promotion_starts_a_generation(outcome):
    later = {one["id"] for one in outcome.predictions if one["model"]["generation"] != 1}

    assert later == set(outcome.after_promotion)


def test_the_quality_window_has_scored_each_label_once(outcome):
    served = {one["id"]: one["prediction"] for one in outcome.predictions}
    right = [served[key] == label for key, label in outcome.traffic.labels.items()]

    assert outcome.accuracy == pytest.approx(sum(right) / len(right))


def test_the_champion_goes_on_as_it_was(release, outcome, tmp_path):
    keys = [key for key in outcome.traffic.events if key not in outcome.after_promotion]

    assert_as_if_never_interrupted(release, outcome, CHAMPION, keys, tmp_path)


def test_the_challenger_goes_on_as_it_was_and_serves_with_the_champions_threshold(
    release, outcome, tmp_path
):
    keys = outcome.after_promotion

    assert_as_if_never_interrupted(release, outcome, CHALLENGER | DECISION, keys, tmp_path)
