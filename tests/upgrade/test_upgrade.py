"""A rolling upgrade from the release, on a real broker and under traffic: `make test-upgrade`."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import pytest

from levbag.batch.json_rows import ServedEvent
from levbag.scoring import handover
from tests.support.memory_leader import MemoryLeader, would_serve
from tests.upgrade.deployment import CHALLENGER, CHAMPION, DECISION, Deployment
from tests.upgrade.public_names import listed
from tests.upgrade.release import Release
from tests.upgrade.traffic import Traffic

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]
TODAY = None  # in place of a release


class Outcome(NamedTuple):
    """What was sent during an upgrade, and what came out."""

    traffic: Traffic
    predictions: list[dict]
    dead_letters: list[dict]
    after_promotion: list[str]  # the ids of the events that the promoted challenger answered
    after_return: list[str]  # and of those that it answered once the release ran again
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

        replace_each_process(deployment, release)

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
        after_return = go_back(deployment, release)
        published = map(deployment.published, ("predictions", "dead-letter"))
        return Outcome(traffic, *published, after_promotion, after_return, accuracy)


def replace_each_process(deployment, release):
    """Standbys, leader, scorers. On the way each version leads a scorer of the other."""
    (first, second), scorer, spare = deployment.replicas, deployment.scorer, deployment.spare

    def restart(process, version):
        assert process.stop() == 0
        process.release = version
        process.start()

    with deployment.step(leader=first):  # All run the release.
        second.start(), scorer.start()
    with deployment.step(leader=first):  # A new standby and a new scorer follow an old leader.
        restart(second, TODAY), restart(scorer, TODAY)
    with deployment.step(leader=first):  # Until a new one has led, both can go back.
        restart(second, release), restart(scorer, release)
    with deployment.step(leader=second):  # An old scorer works under a new leader.
        restart(second, TODAY), spare.start()
        second.wait_standing_by(), spare.wait_standing_by()
        spare.process.send_signal(signal.SIGSTOP)  # so that the new standby wins the election
        assert first.stop() == 0
        second.wait_leading()
        spare.process.send_signal(signal.SIGCONT)
        see_refusal(spare)  # as it follows
        see_refusal(spare.start())  # and as it starts again
        first.release = spare.release = TODAY
        first.start(), spare.start()
    assert deployment.settle(spare) == deployment.settle(second)
    assert spare.stop() == 0
    with deployment.step(leader=second):  # All run today's code.
        restart(scorer, TODAY)
    assert deployment.replayed_from_the_start() == deployment.settle(second)


def see_refusal(old_standby):
    assert old_standby.wait() == 1
    log = old_standby.log()
    assert "is in format 2, and this levbag reads up to 1. Run the newer levbag" in log
    assert "Traceback" not in log


def go_back(deployment, release):
    """As docs/upgrading.md says, with all stopped. Returns the ids of the events sent meanwhile."""
    replica, sent = deployment.replicas[0], deployment.traffic.send_events(200)
    deployment.traffic.flush()
    deployment.delete_journal()
    replica.release = release
    replica.command("reset", "--skip-lost-input")
    replica.start().wait_leading()
    expected = {"learned": len(deployment.traffic.labels), "waiting": len(sent)}
    replica.wait_until(lambda: expected.items() <= replica.status().items())
    assert replica.stop() == 0
    return sent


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


def test_only_the_promotion_and_the_return_start_a_generation(outcome):
    generations = {one["id"]: one["model"]["generation"] for one in outcome.predictions}
    later = {key: generation for key, generation in generations.items() if generation != 1}

    assert later == dict.fromkeys(outcome.after_promotion, 2) | dict.fromkeys(
        outcome.after_return, 3
    )


def test_the_quality_window_has_scored_each_label_once(outcome):
    served = {one["id"]: one["prediction"] for one in outcome.predictions}
    right = [served[key] == label for key, label in outcome.traffic.labels.items()]

    assert outcome.accuracy == pytest.approx(sum(right) / len(right))


def test_the_champion_goes_on_as_it_was(release, outcome, tmp_path):
    later = {*outcome.after_promotion, *outcome.after_return}
    keys = [key for key in outcome.traffic.events if key not in later]

    assert_as_if_never_interrupted(release, outcome, CHAMPION, keys, tmp_path)


def test_the_challenger_goes_on_as_it_was_and_serves_with_the_champions_threshold(
    release, outcome, tmp_path
):
    keys = outcome.after_promotion

    assert_as_if_never_interrupted(release, outcome, CHALLENGER | DECISION, keys, tmp_path)


def test_the_release_goes_on_with_the_model_after_a_return(release, outcome, tmp_path):
    keys = outcome.after_return

    assert_as_if_never_interrupted(release, outcome, CHALLENGER | DECISION, keys, tmp_path)


def opened_by(release, folder, **sections):
    """What the release makes of the files that today's code writes under this config."""
    event = {"id": 1, "x": 1, "at": 1_767_225_600}
    with closing(MemoryLeader(folder)) as leader:
        leader.start(**sections)
        leader.send(event | {"label": "a"})
        leader.save(folder / "trained.levbag")
        scored = handover.ScoredBatch()
        scored.add(would_serve(leader.state.models, event))
        scored.events.append(ServedEvent(1, {}, "a"))
        scored.times.append(0)
        (folder / "handover.record").write_bytes(*handover.pack(scored, 1 << 20)[0])
        return json.loads(release.run_script("open_files.py", folder, leader.snapshot()))


def test_the_release_opens_what_a_config_without_times_or_aggregates_writes(release, tmp_path):
    assert opened_by(release, tmp_path) == {
        "snapshot": 1,
        "model": 1,
        "handed_over": [[1, None, True], [1, "a", False]],
    }


@pytest.mark.parametrize(
    "sections", [{"input": {"time": "at"}}, {"aggregates": {"x": {"by": "x", "over": "1d"}}}]
)
def test_the_release_refuses_a_model_with_times_or_aggregates(release, tmp_path, sections):
    found = opened_by(release, tmp_path, **sections)

    assert "needs a newer levbag" in found["snapshot"]
    assert "needs a newer levbag" in found["model"]
