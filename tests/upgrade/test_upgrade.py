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
from levbag_core.presets import EXPERTS
from tests.support.memory_leader import MemoryLeader, would_serve
from tests.upgrade.deployment import CHALLENGER, CHAMPION, DECISION, Deployment
from tests.upgrade.public_names import listed
from tests.upgrade.release import Release
from tests.upgrade.traffic import Traffic

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]
TODAY = None  # in place of a release
SMALLEST = {"members": 2, "max_memory": "512KiB"}  # too small for more experts than the trees


class Outcome(NamedTuple):
    """What was sent during an upgrade, and what came out."""

    traffic: Traffic
    predictions: list[dict]
    dead_letters: list[dict]
    after_promotion: list[str]  # the ids of the events that the promoted challenger answered
    after_return: list[str]  # of those that it answered with its trees alone, from the return on
    scored: dict[str, str]  # the labels that were learned before the promotion
    accuracy: float  # in /status, just then
    statuses: list[dict]  # of the leader, the standby and the scorer, at the end
    log: str  # of the replica that led just before the experts were turned on


@pytest.fixture(scope="module")
def release(request):
    """The broker starts, and today's learners are compiled, while the release is installed."""
    release = Release()
    compile_todays = [sys.executable, "-m", "levbag", "evaluate", "SEA(50)", "--limit", "10"]
    compile_todays += ["--set", "experts=all"]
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
        scored, accuracy = dict(traffic.labels), deployment.settle(second)["accuracy"]

        # Only a promotion shows a challenger's answers.
        assert deployment.scorer.stop() == 0
        second.command("promote", "small")
        after_promotion = traffic.send_events(200)
        deployment.settle(second)
        assert (first.stop(), second.stop()) == (0, 0)
        after_return = go_back(deployment, release)
        after_return += upgrade_again(deployment, after_return)
        log, statuses = first.log(), turn_experts_on(deployment)
        published = map(deployment.published, ("predictions", "dead-letter"))
        ids = after_promotion, after_return
        return Outcome(traffic, *published, *ids, scored, accuracy, statuses, log)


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
    """As docs/how-to/upgrading.md says, with all stopped. Returns the ids sent meanwhile."""
    replica, sent = deployment.replicas[0], deployment.traffic.send_events(200)
    deployment.traffic.flush()
    deployment.delete_journal()
    replica.release = release
    replica.command("reset", "--skip-lost-input", again_on="is still being created")
    replica.start().wait_leading()
    expected = {"learned": len(deployment.traffic.labels), "waiting": len(sent)}
    replica.wait_until(lambda: expected.items() <= replica.status().items())
    assert replica.stop() == 0
    return sent


def upgrade_again(deployment, waiting):
    """With an unchanged config, and events that the release left waiting. Returns the new ids."""
    first, traffic = deployment.replicas[0], deployment.traffic
    traffic.forget_all_but(waiting)
    first.release = TODAY
    traffic.send_labels(waiting[:100])
    deployment.settle(first.start().wait_leading())
    traffic.label_later(waiting[100:])
    traffic.label_later(sent := traffic.send_events(2000))
    deployment.settle(first)
    return sent


def turn_experts_on(deployment):
    """Under traffic, the standby first. Then every event gets its label."""
    (first, second), scorer, traffic = deployment.replicas, deployment.scorer, deployment.traffic
    with deployment.flowing(leader=second):
        for replica in (first, second):  # `model` must start from the promoted one's settings.
            replica.config["model"] = CHALLENGER | DECISION | {"experts": "all"}
        second.start().wait_standing_by(), scorer.start()
        assert first.stop() == 0
        second.wait_leading(), first.start()
    traffic.send_labels(traffic.waiting)
    assert deployment.settle(first) == deployment.settle(second)
    scorer.wait_until(lambda: scorer.status()["learned"] == len(traffic.labels))
    return [process.status() for process in (second, first, scorer)]


def assert_as_if_never_interrupted(release, outcome, model, keys, folder):
    """Holds these events' predictions to those of the release's learner, given each label once."""
    traffic, published = outcome.traffic, {one["id"]: one for one in outcome.predictions}
    events = {
        key: {"features": features, "after": published[key]["model"]["learned"]}
        for key, features in traffic.events.items()
    }
    last = max(events[key]["after"] for key in keys)
    job = {
        "model": model,
        "labels": [events[key] | {"label": label} for key, label in traffic.labels.items()][:last],
        "questions": {key: events[key] for key in keys},
    }
    (folder / "job.json").write_text(json.dumps(job))
    expected = json.loads(release.run_script("reference.py", folder / "job.json"))

    assert {prediction for prediction, _ in expected.values()} >= {"ok", "fraud"}
    for key in keys:
        prediction, probabilities = expected[key]
        assert published[key]["probabilities"] == pytest.approx(probabilities, abs=1e-9), key
        assert published[key]["prediction"] == prediction, key


def split_at_the_promotion(outcome):
    keys = list(outcome.traffic.events)
    first = keys.index(outcome.after_promotion[0])
    return keys[:first], keys[first:]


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


def test_only_the_promotion_the_return_and_the_experts_start_a_generation(outcome):
    generations = {one["id"]: one["model"]["generation"] for one in outcome.predictions}
    before, after = split_at_the_promotion(outcome)

    assert {generations[key] for key in before} == {1}
    assert {generations.pop(key) for key in outcome.after_promotion} == {2}
    assert {generations.pop(key) for key in outcome.after_return} == {3}
    assert {generations[key] for key in after if key in generations} - {3} == {4}


def test_the_quality_window_has_scored_each_label_once(outcome):
    served = {one["id"]: one["prediction"] for one in outcome.predictions}
    right = [served[key] == label for key, label in outcome.scored.items()]

    assert outcome.accuracy == pytest.approx(sum(right) / len(right))


def test_the_champion_goes_on_as_it_was(release, outcome, tmp_path):
    keys, _ = split_at_the_promotion(outcome)

    assert_as_if_never_interrupted(release, outcome, CHAMPION, keys, tmp_path)


def test_the_challenger_goes_on_as_it_was_and_serves_with_the_champions_threshold(
    release, outcome, tmp_path
):
    keys = outcome.after_promotion

    assert_as_if_never_interrupted(release, outcome, CHALLENGER | DECISION, keys, tmp_path)


def test_the_model_goes_on_as_it_was_after_a_return_and_another_upgrade(release, outcome, tmp_path):
    keys = outcome.after_return

    assert_as_if_never_interrupted(release, outcome, CHALLENGER | DECISION, keys, tmp_path)


def test_the_log_says_that_the_stored_model_could_have_more_experts(outcome):
    assert outcome.log.count("set model.experts to") == 1


def test_with_all_experts_each_label_is_learned_once_and_all_processes_agree(outcome):
    leader, standby, scorer = outcome.statuses

    assert (leader["learned"], leader["waiting"]) == (len(outcome.traffic.labels), 0)
    assert leader["experts"] == standby["experts"] == scorer["experts"]
    assert (tuple(leader["experts"]), leader["experts"]["trees"] != 1) == (EXPERTS, True)
    assert not any("differ from the leader's" in warning for warning in standby["warnings"])


def opened_by(release, folder, **sections):
    """What the release makes of the files that today's code writes under this config."""
    event = {"id": 1, "x": 1, "at": 1_767_225_600}
    with closing(MemoryLeader(folder)) as leader:
        leader.start(**{"model": SMALLEST} | sections)
        leader.send(event | {"label": "a"})
        leader.save(folder / "trained.levbag")
        scored = handover.ScoredBatch()
        scored.add(would_serve(leader.state.models, event))
        scored.events.append(ServedEvent(1, {}, "a"))
        scored.times.append(0)
        (folder / "handover.record").write_bytes(*handover.pack(scored, 1 << 20)[0])
        return json.loads(release.run_script("open_files.py", folder, leader.snapshot()))


def test_the_release_opens_what_trees_without_times_or_aggregates_write(release, tmp_path):
    assert opened_by(release, tmp_path, challengers={"small": SMALLEST}) == {
        "snapshot": 1,
        "model": 1,
        "handed_over": [[1, None, ["small@1"]], [1, "a", None]],
    }


@pytest.mark.parametrize(
    "sections",
    [
        {"input": {"time": "at"}},
        {"aggregates": {"x": {"by": "x", "over": "1d"}}},
        {"model": {"experts": "all", "max_memory": "4MiB"}},
    ],
)
def test_the_release_refuses_a_model_with_times_aggregates_or_experts(release, tmp_path, sections):
    found = opened_by(release, tmp_path, **sections)

    assert "needs a newer levbag" in found["snapshot"]
    assert "needs a newer levbag" in found["model"]
